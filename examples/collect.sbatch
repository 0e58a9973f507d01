#!/bin/bash
# The synthetic suite, shared among eight GPUs of the same model:
#
#   sbatch examples/collect.sbatch            # at the clocks as found
#   sbatch examples/collect.sbatch --sweep    # where jobs may set clocks
#   dvfsmodel train measurements
#
# Change --array for another number of GPUs, but keep it a range from 0. Add your site's --partition and
# --account. On the login node, `dvfsmodel collect --dry-run --gpu NAME --shard 0/8` estimates the time.
#
#SBATCH --job-name=dvfsmodel
#SBATCH --array=0-7
#SBATCH --nodes=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --time=01:00:00
# A shard that is preempted or requeued goes on from its last row, and keeps its log.
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=collect-%A-%a.log
# A minute's warning before the time limit, in which the collector puts the clocks back.
#SBATCH --signal=B:TERM@60

# To run one shard again: SHARDS=8 sbatch --array=3 examples/collect.sbatch
exec dvfsmodel collect --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" -o measurements "$@"
