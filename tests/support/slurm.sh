#!/usr/bin/env bash
# Runs a one-node Slurm from Debian's packages, with all its state in FOLDER, until standard input closes.
#
#   one-node-slurm.sh FOLDER
#
# It lives in a network namespace that has only loopback, and needs root. To use it, set
# SLURM_CONF=FOLDER/slurm.conf and join the namespace of process FOLDER/pid with nsenter.
set -euo pipefail

folder=$(realpath "$1")
if [[ ${2:-} != inside ]]; then
    echo $$ >"$folder/pid"
    # In a process namespace, every daemon and job ends with this script.
    exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$folder" inside
fi

ip link set lo up
# Slurm asks the resolver for configured address families only, and 127.0.0.1 does not count as one.
ip address add 127.0.0.2/8 dev lo

node=$(hostname --short)
export SLURM_CONF=$folder/slurm.conf
mkdir -p "$folder"/{state,spool}
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=5
NodeName=$node NodeAddr=127.0.0.1 CPUs=16 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
END

mungekey --create --keyfile "$folder/munge.key"
munged --force --socket "$folder/munge.socket" --key-file "$folder/munge.key" \
    --pid-file "$folder/munged.pid" --log-file "$folder/munged.log" --seed-file "$folder/munged.seed"
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
slurmd -D >"$folder/slurmd.log" 2>&1 &

for _ in {1..120}; do
    if [[ $(sinfo --noheader --partition main --format %T 2>/dev/null) == idle ]]; then
        echo ready
        exec cat >/dev/null
    fi
    sleep 0.5
done
tail "$folder"/*.log >&2
exit 1
