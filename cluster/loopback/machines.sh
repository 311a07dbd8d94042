# shellcheck shell=bash
# Three pretend machines (client, head, worker), each with its own home, /tmp and processes.
# Source it as root in new network and mount namespaces: the user that it adds exists only there.
account=ralcheck
declare -A address=([head]=127.0.0.1 [worker]=127.0.0.2)

# Usage: build_machines SCRATCH CHECKOUT PYTHON
build_machines() {
  local scratch=$1 checkout=$2 prefix packages machine home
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
  mkdir -p "$prefix" /run/sshd
  mount --bind /mnt/python "$prefix"
  { cat /etc/passwd && echo "$account:*:61000:61000::/mnt/home:/bin/bash"; } >/mnt/passwd
  mount --bind /mnt/passwd /etc/passwd

  ssh-keygen -q -t ed25519 -N '' -f client/home/key
  for machine in client head worker; do
    home=$machine/home
    mkdir -p "$home/.ssh" "$machine/tmp"
    cp client/home/key.pub "$home/.ssh/authorized_keys"
    # With the libraries in place, the real install.sh needs no package index.
    "$prefix/bin/python3" -m venv --without-pip "$home/.ral-ray/venv"
    echo /mnt/packages >"$(echo "$home"/.ral-ray/venv/lib/*/site-packages)/libraries.pth"
    { echo '#!/mnt/home/.ral-ray/venv/bin/python' && cat client/home/checkout/cluster/loopback/ray_command.py; } \
      >"$home/.ral-ray/venv/bin/ray"
    chmod +x "$home/.ral-ray/venv/bin/ray"
    echo 'export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 HF_HUB_OFFLINE=1 HF_HUB_CACHE=/mnt/models' \
      'PIP_NO_INDEX=1 PIP_FIND_LINKS=/mnt/wheels' >"$home/.bashrc"
    chown -R 61000:61000 "$machine"
  done
  for machine in "${!address[@]}"; do
    ssh-keygen -q -t ed25519 -N '' -f "/mnt/$machine.key"
    on "$machine" /usr/sbin/sshd -D -e -f /dev/null -h "/mnt/$machine.key" -o "ListenAddress ${address[$machine]}" \
      -o "AllowUsers $account" -o 'PasswordAuthentication no' -o 'StrictModes no' -o 'PidFile none' \
      2>"$machine.sshd.log" &
  done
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
    export PATH=~/.ral-ray/venv/bin:$PATH
    cd ~/checkout
    exec "$@"' client "$@"
}

# Usage: remote head|worker COMMAND
remote() {
  client ssh -n -i /mnt/home/key -o StrictHostKeyChecking=no -o LogLevel=ERROR "${address[$1]}" "$2"
}
