# shellcheck shell=bash
# What the checks share: pretend machines, each with its own /tmp and processes, and no way out of them.
# They need root. The user that they add exists only in their namespaces.
account=ralcheck
log=/mnt/scratch/step.log
# shellcheck disable=SC2034
tiny=(demo 'datasets=[data/notes.jsonl]' 'strategies=[ral,random]' 'seeds=[0,1]' 'update_sizes=[25]'
  initial_size=25 budget=50 data.min_label_count=1 'agent.rankers=[subword]' resources.wait_seconds=180)

# Usage: isolate "$@"
# Starts the calling script again from a copy of the checkout, and returns only in that run.
isolate() {
  if [[ ${1:-} == --inside ]]; then
    hide_this_machine "${@:2}"
    return
  fi
  checkout=$(realpath "$(dirname "$0")/..")
  python=${PYTHON:-$checkout/.venv/bin/python}
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  snapshot=$scratch/client/home/checkout
  mkdir -p "$snapshot"
  cp -a "$checkout"/{ral_ray,configs,cluster,cluster.yaml,README.md,pyproject.toml,constraints.txt,.gitignore} "$snapshot"
  "$python" -m pip download --quiet --disable-pip-version-check --dest "$scratch/wheels" hatchling editables
  # Every process of the check ends with its process namespace.
  unshare --net --mount --pid --fork --kill-child --mount-proc \
    bash "$snapshot/cluster/$(basename "$0")" --inside "$scratch" "$checkout" "$python"
  exit
}

# Usage: hide_this_machine SCRATCH CHECKOUT PYTHON
hide_this_machine() {
  local scratch=$1 checkout=$2 packages home
  prefix=$("$3" -c 'import sys; print(sys.base_prefix)')
  packages=$("$3" -c 'import site; print(site.getsitepackages()[0])')
  ip link set lo up
  mount -t tmpfs tmpfs /mnt
  mkdir /mnt/{scratch,home,python,packages,models,wheels}
  mount --bind "$scratch" /mnt/scratch
  mount --bind -o ro "$scratch/wheels" /mnt/wheels
  mount --bind -o ro "$prefix" /mnt/python
  mount --bind -o ro "$packages" /mnt/packages
  mount --bind -o ro "${HF_HOME:-$HOME/.cache/huggingface}/hub" /mnt/models
  cd /mnt/scratch || return
  # Hide the real checkout and home, then put back the interpreter, which may lie in either.
  for home in "$checkout" "$HOME" /run; do mount -t tmpfs -o mode=755 tmpfs "$home"; done
  mkdir -p "$prefix"
  mount --bind /mnt/python "$prefix"
  { cat /etc/passwd && echo "$account:*:61000:61000::/mnt/home:/bin/bash"; } | replace /etc/passwd
  sed 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf | replace /etc/nsswitch.conf
  if [[ -e /etc/resolv.conf ]]; then replace /etc/resolv.conf </dev/null; fi
}

# Usage: replace FILE <CONTENT
replace() {
  local copy
  copy=$(mktemp -p /mnt)
  cat >"$copy"
  chmod 644 "$copy"
  mount --bind "$copy" "$1"
}

# Usage: add_machine MACHINE VENV
# With the libraries in place, the real installation needs no package index.
add_machine() {
  local venv=$1/home/$2
  mkdir -p "$1/home"
  mkdir -m 1777 "$1/tmp"
  "$prefix/bin/python3" -m venv --without-pip "$venv"
  echo /mnt/packages >"$(echo "$venv"/lib/*/site-packages)/libraries.pth"
  { echo "#!/mnt/home/$2/bin/python" && cat client/home/checkout/cluster/loopback/ray_command.py; } >"$venv/bin/ray"
  chmod +x "$venv/bin/ray"
  echo 'export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 HF_HUB_OFFLINE=1 HF_HUB_CACHE=/mnt/models' \
    'PIP_NO_INDEX=1 PIP_FIND_LINKS=/mnt/wheels' >"$1/home/.bashrc"
  chown -R 61000:61000 "$1"
  client_venv=/mnt/home/$2
}

# Usage: on MACHINE COMMAND...
on() {
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child --mount-proc bash -ec '
    mount --bind "/mnt/scratch/$0/home" /mnt/home
    mount --bind "/mnt/scratch/$0/tmp" /tmp
    mount -t tmpfs tmpfs /dev/shm
    cd /
    umount --lazy /mnt/scratch
    exec "$@"' "$@"
}

# Runs a command as the user would, in the client's checkout.
client() {
  # shellcheck disable=SC2016
  on client setpriv --reuid=61000 --regid=61000 --clear-groups --reset-env bash -ec '
    . ~/.bashrc
    export PATH=$0/bin:$PATH
    cd ~/checkout
    exec "$@"' "$client_venv" "$@"
}

# The script that sources this defines `other_logs`, which lists what else to show after a failure.
fail() {
  other_logs | xargs tail -n 40 >&2 || true
  tail -v -n 60 "$log" >&2 || true
  echo "FAILED: $*" >&2
  exit 1
}
step() { echo "[${SECONDS} s] $*"; }
succeeds() { "$@" >"$log" 2>&1 </dev/null || fail "$*"; }
fails() { if "$@" >"$log" 2>&1 </dev/null; then fail "no error from $*"; fi; }
said() { grep -a -m1 -E "$1" "$log" || fail "no '$1' in the output"; }

# Usage: eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" >"$log" 2>&1 </dev/null; do
    ((SECONDS < deadline)) || fail "not within $1 s: ${*:2}"
    sleep 1
  done
}

ray_has_ended() { ! pgrep -a '^(raylet|gcs_|ray::)'; }

# Usage: ran_on RUN ADDRESS...
ran_on() {
  local nodes
  nodes=$(grep -ohE '"node": ?"[^"]*"' "client/home/checkout/runs/$1"/trials/*/*/trial.json | cut -d'"' -f4 | sort -u | xargs)
  [[ $nodes == "${*:2}" ]] || fail "trials ran on: $nodes"
  succeeds test -s "client/home/checkout/runs/$1/report.html"
  echo "Trials ran on $nodes"
}

# Usage: unroutable [COMMAND THAT ENTERS A NETWORK NAMESPACE...]
# The kernel counts each attempt to reach an address that it has no route to, even one that sends nothing.
unroutable() {
  "$@" nstat --ignore --noupdate --zeros IpOutNoRoutes Ip6OutNoRoutes | awk '{sum += $2} END {print sum}'
}

stayed_inside() {
  local attempts
  attempts=$(unroutable "$@")
  ((attempts == 0)) || fail "$attempts attempts to reach an outside address ($*)"
}
