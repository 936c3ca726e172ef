#!/usr/bin/env bash
# Runs Slurm from Debian's packages, with all its state in FOLDER, until standard input closes.
#
#   slurm.sh FOLDER one   One node with 16 cores, on loopback.
#   slurm.sh FOLDER two   node1 and node2, with a core, a host name and an address each. The interfaces link1
#                         and link2 lead to them, and the file FOLDER/off-node1 switches node1 off.
#
# It lives in network namespaces that lead nowhere else, and needs root. To use it, set
# SLURM_CONF=FOLDER/slurm.conf and join the namespace of process FOLDER/pid with nsenter.
set -euo pipefail

folder=$(realpath "$1")
if [[ ${3:-} != inside ]]; then
    echo $$ >"$folder/pid"
    # In a process namespace, every daemon and job ends with this script.
    exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$folder" "$2" inside
fi

ip link set lo up
# Slurm asks the resolver for configured address families only, and 127.0.0.1 does not count as one.
ip address add 127.0.0.2/8 dev lo

login=$(hostname --short)
if [[ $2 == one ]]; then
    address=127.0.0.1
    nodes="NodeName=$login NodeAddr=$address CPUs=16 RealMemory=32000"
else
    address=10.77.0.9
    nodes="NodeName=node[1-2] NodeAddr=10.77.0.[1-2] CPUs=1 RealMemory=4000
SlurmdTimeout=30
ReturnToService=2"
    ip link add name switch up type bridge
    ip address add $address/24 dev switch
fi

# Runs as the first process of the node's namespaces, so all that runs there ends with it.
boot_node() {
    hostname "node$1"
    ip link add name eth0 type veth peer name "link$1" netns "/proc/self/fd/3"
    nsenter --net=/proc/self/fd/3 ip link set "link$1" master switch up
    ip address add "10.77.0.$1/24" dev eth0
    ip link set eth0 up
    ip link set lo up
    slurmd -D >"$2/slurmd$1.log" 2>&1 &
    until [[ -e $2/off-node$1 ]]; do sleep 0.5; done
}
export -f boot_node

export SLURM_CONF=$folder/slurm.conf
mkdir -p "$folder"/state
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$login($address)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=10
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool-%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=5
$nodes
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=closed Nodes=ALL State=DOWN
END

mungekey --create --keyfile "$folder/munge.key"
munged --force --socket "$folder/munge.socket" --key-file "$folder/munge.key" \
    --pid-file "$folder/munged.pid" --log-file "$folder/munged.log" --seed-file "$folder/munged.seed"
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
if [[ $2 == one ]]; then
    slurmd -D >"$folder/slurmd.log" 2>&1 &
else
    for number in 1 2; do
        unshare --net --uts --pid --fork --mount-proc bash -ec 'boot_node "$@"' - $number "$folder" \
            3</proc/self/ns/net >&2 &
    done
fi

for _ in {1..120}; do
    if [[ $(sinfo --noheader --partition main --format %T 2>/dev/null) == idle ]]; then
        echo ready
        exec cat >/dev/null
    fi
    sleep 0.5
done
tail "$folder"/*.log >&2
exit 1
