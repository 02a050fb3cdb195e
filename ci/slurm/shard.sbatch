#!/usr/bin/env bash
#SBATCH --job-name=ulpgate
#SBATCH --cpus-per-task=2
folder=$1
shift
exec ulpgate run --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
  --fail-on missing --json "$folder/shards/$SLURM_ARRAY_TASK_ID.json" "$@"
