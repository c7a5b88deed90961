#!/usr/bin/env bash
# store.sh [ROW...] [--size FRACTION] [--iterations N]: what long runs and slow stores cost, on the local cluster.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
main=("$CACHE/python/bin/python" -sB e2e/bench/speed/costs.py)

e2e/scripts/install.sh debian python
[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "${main[@]}" --help
e2e/scripts/up.sh
in_cluster --root "${main[@]}" "$@"
