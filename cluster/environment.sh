# shellcheck shell=bash
# The environment of each command that Ray's cluster launcher runs on a node.
export PATH="$HOME/.ral-ray/venv/bin:$PATH"
export RAY_AUTH_MODE=token RAY_USAGE_STATS_REPORT_URL=disabled://none
# The launcher exports the client's choice before each start command, so `ray` is given ours directly.
ray() { RAY_USAGE_STATS_ENABLED=0 command ray "$@"; }
# The address at which ssh reached this node, which is the one that the autoscaler knows it by.
read -r _ _ NODE_ADDRESS _ <<<"${SSH_CONNECTION:-}"
export NODE_ADDRESS
