#!/usr/bin/env bash
# Convert and validate on one node. In the checkout, after `make env` on a login node:
#
#   sbatch examples/convert.sbatch SRC OUT [OPTIONS OF convert]
#
# If the job is pre-empted or runs out of time, submit it again: it goes on where it stopped.

#SBATCH --job-name=shardwright
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=02:00:00
#SBATCH --requeue

set -euo pipefail

src=${1:?name the source and the output folder}
out=${2:?name the output folder too}
shardwright=${SHARDWRIGHT:-$SLURM_SUBMIT_DIR/.venv/bin/shardwright}

# Both commands size themselves to this job's cores and memory.
"$shardwright" convert "$src" "$out" "${@:3}"
"$shardwright" validate "$out"
