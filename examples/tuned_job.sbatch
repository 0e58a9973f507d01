#!/bin/bash
# A job that you run again and again. Its first run is traced, and later runs get the clock that saves most
# energy within a slowdown of 5%:
#
#   sbatch examples/tuned_job.sbatch python train.py
#
# The choice is kept in JOBNAME.gpu-freq. Give each job its own --job-name, and delete that file when the job
# or the GPU model changes.
#
#SBATCH --job-name=tuned
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gres=gpu:1
set -eu
choice="$SLURM_JOB_NAME.gpu-freq"

if [ -s "$choice" ]; then
    # Slurm sets clocks only for a step that srun starts, and resets them when that step ends.
    exec srun "$(cat "$choice")" "$@"
fi

# The job runs once and does its real work. What it prints goes to standard error.
srun dvfsmodel recommend --max-slowdown 5% --whole-program --format slurm -- "$@" > "$choice.$SLURM_JOB_ID"
mv "$choice.$SLURM_JOB_ID" "$choice"
