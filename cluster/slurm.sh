#!/usr/bin/env bash
# Usage, in a checkout that the nodes share: sbatch cluster/slurm.sh [CONFIG [KEY=VALUE...]]
# EDIT these, or give them to sbatch. Ray's ports are fixed, so the nodes must be the job's alone.
#SBATCH --job-name=ral-ray
#SBATCH --nodes=2
#SBATCH --gpus-per-node=1
#SBATCH --time=24:00:00
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [[ ! -x .venv/bin/ral-ray ]]; then
  python3 -m venv .venv
  .venv/bin/python -m pip install --quiet -c constraints.txt --editable .
fi
export PATH=$PWD/.venv/bin:$PATH
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://none
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex())')
export RAY_AUTH_TOKEN

head=$SLURMD_NODENAME
workers=$((SLURM_JOB_NUM_NODES - 1))
# On a node itself, its name often stands for a loopback address. So a worker looks the head up.
look_up=(getent ahostsv4 "$head")
if ((workers > 0)); then look_up=(srun --nodes=1 --ntasks=1 --exclude="$head" "${look_up[@]}"); fi
head_address=$("${look_up[@]}" | awk 'NR == 1 {print $1}')

# A head without ~/ray_bootstrap_config.yaml asks cloud metadata addresses where it runs.
# It gets that file in a home of its own, whose other entries are links into the real one.
head_home=$(mktemp -d)
trap 'rm -rf "$head_home"' EXIT
mkdir -p ~/.cache
find ~/ -mindepth 1 -maxdepth 1 ! -name ray_bootstrap_config.yaml -exec ln -s -t "$head_home" {} +
echo '{}' >"$head_home/ray_bootstrap_config.yaml"

# Slurm ends these steps with the job.
srun --nodes=1 --ntasks=1 --nodelist="$head" --cpu-bind=none env HOME="$head_home" \
  ray start --block --head --port=6379 --dashboard-host=127.0.0.1 --node-ip-address="$head_address" &
export RAY_ADDRESS=$head_address:6379
until ray health-check --address="$RAY_ADDRESS" &>/dev/null; do
  kill -0 $! # fails the job if the head has died
  sleep 2
done
if ((workers > 0)); then
  srun --nodes="$workers" --ntasks="$workers" --exclude="$head" --cpu-bind=none \
    ray start --block --address="$RAY_ADDRESS" &
fi

# Slurm kills what is left once this script has ended. With a trap, it first waits for the run to stop.
trap exit TERM
python ral_ray/launch.py "${1:-demo}" "resources.workers=$workers" "${@:2}"
