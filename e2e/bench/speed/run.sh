#!/usr/bin/env bash
# run.sh SCRIPT [ARGUMENT...]: runs one of this folder's benchmarks on the local cluster, which --help doesn't start.
. "$(dirname "$0")/../../cluster/env.sh"
cd "$ROOT" || exit
main=("$CACHE/python/bin/python" -sB "e2e/bench/speed/$1")

e2e/scripts/install.sh debian python
[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "${main[@]}" --help
e2e/scripts/up.sh
in_cluster --root "${main[@]}" "${@:2}"
