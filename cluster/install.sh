#!/usr/bin/env bash
# Usage: install.sh head|worker [PACKAGE...]
# Sets up a node for `ray up`. A worker gets only the libraries, since each run brings its own code.
set -euo pipefail
role=$1
shift
cd ~/.ral-ray/code
python=~/.ral-ray/venv/bin/python

[[ -x $python ]] || "$(command -v python3.11 || command -v python3)" -m venv ../venv
install() { "$python" -m pip install --quiet --disable-pip-version-check -c constraints.txt "$@"; }
if [[ $role == head ]]; then
  touch README.md # pyproject.toml names it
  install --editable . "$@"
  # Ray copies all mounts from the head to the workers, but for what these filters name.
  echo '*' | tee ral_ray/.head-only >configs/.head-only
else
  "$python" -c 'import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' <pyproject.toml >../requirements.txt
  install --requirement ../requirements.txt "$@"
fi
cp pyproject.toml constraints.txt ../venv/ # launch.py refuses to run once the uploaded ones differ

# `ray submit` calls plain `python`. The condition leaves ordinary logins as they were.
# shellcheck disable=SC2016
hook='if [ -n "${BASH_EXECUTION_STRING:-}" ]; then . ~/.ral-ray/code/cluster/environment.sh; fi'
grep -qsxF "$hook" ~/.bashrc || printf '\n%s\n' "$hook" >>~/.bashrc
