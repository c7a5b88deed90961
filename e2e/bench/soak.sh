#!/usr/bin/env bash
# soak.sh [MINUTES] [--seed N]: searches under faults that leave no time to save, then an audit of their stores.
#
# It deletes the pod of the cluster's operator, time and again.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
main=("$CACHE/python/bin/python" -sB e2e/bench/speed/soak.py)

e2e/scripts/install.sh debian python
[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "${main[@]}" --help
e2e/scripts/up.sh
in_cluster --root "${main[@]}" "$@"
