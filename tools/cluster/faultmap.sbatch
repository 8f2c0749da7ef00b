#!/bin/bash
# Annotates one shard for each task of a Slurm job array:
#
#   sbatch --array=0-63 faultmap.sbatch 64 FOLDER [OPTION...] INPUT...
#   faultmap merge FOLDER/shard-*.jsonl > all.jsonl
#
# A task that is requeued, or submitted again by itself with --array=I, goes on where it stopped.
# That is why the number of shards is an argument, and not the size of the array.
#
#SBATCH --job-name=faultmap
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 3)) || [[ -z ${SLURM_ARRAY_TASK_ID-} ]]; then
	echo "usage: sbatch --array=0-LAST faultmap.sbatch SHARDS FOLDER [OPTION...] INPUT..." >&2
	exit 2
fi
readonly shard=$SLURM_ARRAY_TASK_ID shards=$1 folder=$2
shift 2

mkdir -p -- "$folder"
echo "shard $shard/$shards on $HOSTNAME, start $((${SLURM_RESTART_COUNT:-0} + 1))" >&2

# Status 1 says that the run finished and some snippets are not ok, which is no failure of the job.
"${FAULTMAP:-faultmap}" annotate -j "${SLURM_CPUS_ON_NODE:-1}" --shard "$shard/$shards" \
	-o "$folder/shard-$shard.jsonl" --resume "$@" || exit $(($? == 1 ? 0 : $?))
