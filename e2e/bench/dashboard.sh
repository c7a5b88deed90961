#!/usr/bin/env bash
# dashboard.sh [ROW...] [--size FRACTION]: how soon the dashboard draws many trials, and one long history. See --help.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
main=("$CACHE/python/bin/python" -sB e2e/bench/speed/dashboard.py)

e2e/scripts/install.sh debian python
[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "${main[@]}" --help
e2e/scripts/up.sh
in_cluster --root "${main[@]}" "$@"
