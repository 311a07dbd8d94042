#!/usr/bin/env bash
# Usage: sudo -E cluster/slurm_check.sh
# Runs slurm.sh under a real Slurm, on two nodes on this machine; see docs/cluster.md.
set -euo pipefail

# shellcheck source=cluster/loopback/machines.sh
source "$(dirname "$0")/loopback/machines.sh"
isolate "$@"

# A range that is reserved for examples, on a bridge with no route beyond it.
declare -A address=([one]=192.0.2.11 [two]=192.0.2.12)
controller=192.0.2.1
checkout=client/home/checkout
add_machine client checkout/.venv
# One core each, so that two trials at a time need both nodes.
echo "export RAY_OVERRIDE_RESOURCES='{\"CPU\": 1}'" >>client/home/.bashrc
printf '%s\n' '127.0.0.1 localhost' "$controller $(hostname -s)" "${address[one]} one" "${address[two]} two" |
  replace /etc/hosts

mount -t tmpfs -o mode=755 tmpfs /etc/slurm
mkdir -p /run/{munge,slurm}
cat >/etc/slurm/slurm.conf <<END
ClusterName=check
SlurmctldHost=$(hostname -s)
AuthInfo=cred_expire=20
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/tmp/slurmd
SlurmdPidFile=/tmp/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=one CPUs=1 RealMemory=4000 Gres=gpu:1 Features=head
NodeName=two CPUs=1 RealMemory=4000 Gres=gpu:1 Features=worker
PartitionName=all Nodes=ALL Default=YES
END
# Slurm hands it out as a GPU. Ray and torch see none.
echo 'Name=gpu File=/dev/zero' >/etc/slurm/gres.conf
echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
mungekey --create --keyfile=/run/munge/key
munged --foreground --force --key-file=/run/munge/key --seed-file=/run/munge/seed 2>munged.log &

other_logs() { echo slurmctld.log {one,two}.log "$checkout"/slurm-*.out; }
job_is() { scontrol show job "$job" | grep -E "$1"; }
has_saved() { compgen -G "$checkout/runs/job/trials/*/*/checkpoint-$1.safetensors"; }
has_ended() { job_is 'JobState=(COMPLETED|FAILED|CANCELLED)'; }
is_under_way() { has_saved '??' || has_ended; }

step "Slurm starts"
ip link add name switch type bridge
ip address add "$controller/24" dev switch
ip link set switch up
eventually 20 munge --no-input
slurmctld -D 2>slurmctld.log &
for node in "${!address[@]}"; do
  mkdir -p "$node/home"
  mkdir -m 1777 "$node/tmp"
  mount --bind client/home "$node/home"
  ip netns add "$node"
  ip link add name "$node" master switch up type veth peer name eth0 netns "$node"
  ip -n "$node" address add "${address[$node]}/24" dev eth0
  ip -n "$node" link set lo up
  ip -n "$node" link set eth0 up
  # As on a fresh Debian or Ubuntu, a node's own name stands for a loopback address.
  sed "s/^${address[$node]} /127.0.1.1 /" /etc/hosts >"/mnt/$node.hosts"
  # shellcheck disable=SC2016
  on "$node" unshare --uts nsenter --net="/run/netns/$node" bash -c '
    hostname "$0" && mount --bind "/mnt/$0.hosts" /etc/hosts && slurmd -D & wait' "$node" 2>"$node.log" &
done
eventually 60 bash -c 'sinfo --noheader --format="%D %T" | grep -x "2 idle"'

step "The count of attempts to get out works"
ip netns add unplugged
fails ip netns exec unplugged bash -c ">/dev/udp/$controller/6817"
(($(unroutable ip netns exec unplugged) == 1)) || fail "an attempt with no route was not counted"

step "sbatch"
long=("${tiny[@]}" 'update_sizes=[4]' budget=200)
succeeds client python -c 'from cluster.loopback.prepare import *; write_dataset(Path("data/notes.jsonl"))'
job=$(client sbatch --parsable --constraint='head|worker' --batch=head cluster/slurm.sh "${long[@]}" output=runs/job)
eventually 600 is_under_way
succeeds job_is 'JobState=RUNNING'

step "The job is requeued in mid-trial, and gets the other node as its head"
succeeds scontrol requeuehold "$job"
eventually 120 job_is 'JobState=PENDING'
eventually 60 ray_has_ended
succeeds cat "$checkout/slurm-$job.out"
said 'Running 4 of 4 trials'
cp -a "$checkout/runs/job" "$checkout/runs/stopped"
succeeds client ral-ray report runs/stopped
succeeds test -s "$checkout/runs/stopped/report.html"
succeeds scontrol update NodeName=one AvailableFeatures=worker ActiveFeatures=worker
succeeds scontrol update NodeName=two AvailableFeatures=head ActiveFeatures=head
succeeds scontrol release "$job"
eventually 900 has_ended
succeeds scontrol show job "$job"
said 'JobState=COMPLETED'
said 'Restarts=1'
said 'BatchHost=two'
succeeds cat "$checkout/slurm-$job.out"
said 'DUE TO JOB REQUEUE'
said 'Report: '
ran_on job "${address[one]}" "${address[two]}"
eventually 60 ray_has_ended

step "It kept its rounds, and has the results of an undisturbed run"
succeeds client ral-ray run "${long[@]}" output=runs/calm --local
succeeds client python cluster/loopback/resumed.py runs/stopped runs/job runs/calm
said 'rounds were kept'

stayed_inside env
for node in "${!address[@]}"; do stayed_inside ip netns exec "$node"; done
step "Passed"
