#!/usr/bin/env bash
# speed.sh [ROW...] [--size FRACTION] [--no-ray]: speed and scale on the local cluster, beside Ray Tune. See --help.
#
# Some rows restart the cluster's operator.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
bench=e2e/bench/speed
export PYTHONDONTWRITEBYTECODE=1

e2e/scripts/install.sh debian python
python=$CACHE/python/bin/python
[[ " $* " != *" --help "* && " $* " != *" -h "* ]] || exec "$python" -s $bench/main.py --help

[[ " $* " == *" --no-ray "* ]] || e2e/scripts/install.sh ray
e2e/scripts/up.sh
in_cluster --root "$python" -s $bench/main.py "$@"
