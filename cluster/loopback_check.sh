#!/usr/bin/env bash
# Usage: sudo -E cluster/loopback_check.sh
# Runs Ray's real launcher on cluster.yaml against two nodes on this machine; see docs/cluster.md.
set -euo pipefail

# shellcheck source=cluster/loopback/machines.sh
source "$(dirname "$0")/loopback/machines.sh"
isolate "$@"

declare -A address=([head]=127.0.0.1 [worker]=127.0.0.2)
ssh-keygen -q -t ed25519 -N '' -f client/home/key
for machine in client head worker; do
  install -D -m 644 client/home/key.pub "$machine/home/.ssh/authorized_keys"
  add_machine "$machine" .ral-ray/venv
done
mkdir /run/sshd
for machine in "${!address[@]}"; do
  ssh-keygen -q -t ed25519 -N '' -f "/mnt/$machine.key"
  on "$machine" /usr/sbin/sshd -D -e -f /dev/null -h "/mnt/$machine.key" -o "ListenAddress ${address[$machine]}" \
    -o "AllowUsers $account" -o 'PasswordAuthentication no' -o 'StrictModes no' -o 'PidFile none' \
    2>"$machine.sshd.log" &
done

other_logs() { echo head/tmp/ray/session_latest/logs/monitor.{err,out,log}; }
remote() { client ssh -n -i /mnt/home/key -o StrictHostKeyChecking=no -o LogLevel=ERROR "${address[$1]}" "$2"; }
submit() { client timeout 600 ray submit cluster.yaml ral_ray/launch.py "$@"; }
ran_on_both_nodes() {
  succeeds client ray rsync-down cluster.yaml "/mnt/home/runs/$1" runs/
  ran_on "$1" "${address[head]}" "${address[worker]}"
}

step "ray up"
succeeds client python cluster/loopback/prepare.py
succeeds client ray up --yes cluster.yaml
fails remote head 'find ~ -name notes.jsonl | grep .'
succeeds client ray rsync-up cluster.yaml data/notes.jsonl /mnt/home/data/

step "ray submit, with a preset and overrides"
submit_tiny() { submit -- "${tiny[@]}" output=runs/submitted "$@"; }
succeeds submit_tiny
said 'Code .* last changed by an upload'
said 'Running 4 of 4 trials'
ran_on_both_nodes submitted

step "The worker has neither the data nor the code"
visible="find /mnt /tmp -path /mnt/packages -prune -o -path /mnt/python -prune -o -name runtime_resources -prune -o
  \( -name notes.jsonl -o -name curves.csv -o -name dry_run.py \) -print 2>/dev/null | grep ."
succeeds remote head "${visible//$'\n'/}"
fails remote worker "${visible//$'\n'/}"
fails remote worker '.ral-ray/venv/bin/python -c "import ral_ray"'
said ModuleNotFoundError

step "The token is required, and usage statistics are off"
succeeds curl --silent --noproxy '*' --write-out ' %{http_code}' http://127.0.0.1:8265/api/jobs/
said ' 401$'
for port in $(ss -Hltn | awk '{print $4}' | sed -E 's/^(\*|0\.0\.0\.0|\[::\])/127.0.0.2/'); do
  fails curl --silent --globoff --noproxy '*' --fail --max-time 2 "http://$port/metrics"
done
fails remote head 'RAY_AUTH_TOKEN=wrong timeout 60 .ral-ray/venv/bin/ray status --address=127.0.0.1:6379'
said '[Aa]uthentication'
succeeds grep -r 'Usage reporting is disabled' "$(echo head/tmp/ray/session_2*)/logs"

step "A missing worker is reported"
fails submit_tiny output=runs/short resources.workers=2 resources.wait_seconds=2
said 'only 1 of 2 worker nodes'

step "Stale code is refused, and an upload keeps the results"
echo '# edited' >>client/home/checkout/ral_ray/launch.py
fails submit
said 'ray rsync-up'
succeeds client ray rsync-up cluster.yaml
succeeds client python ral_ray/launch.py --dry-run
fingerprint=$(said '^Code ' | cut -d' ' -f2)
succeeds submit -- --dry-run
said "Code $fingerprint"
succeeds remote head 'test -s runs/submitted/curves.csv'

step "ray job submit"
succeeds client timeout 600 ray job submit --address http://127.0.0.1:8265 --working-dir . -- \
  python ral_ray/launch.py "${tiny[@]}" 'strategies=[random]' output=runs/job
said "Code $fingerprint"
ran_on_both_nodes job

step "The bare command starts the demo, and Ctrl-C stops it"
press_ctrl_c() {
  for _ in {1..120}; do if ! grep -qa 'Running .* trials' "$log"; then sleep 1; fi; done
  sleep 10
  printf '\003'
}
: >"$log"
press_ctrl_c | client timeout 180 script -qec 'ray submit cluster.yaml ral_ray/launch.py' /dev/null >"$log" 2>&1 || true
said 'Running 18 of 18 trials'
said 'Stopped'
succeeds remote head 'test -d runs/demo'

step "ray down"
succeeds client ray down --yes cluster.yaml
# Ray stops only the head. A worker leaves when it has not heard from the head for a minute.
eventually 120 ray_has_ended
stayed_inside env
step "Passed"
