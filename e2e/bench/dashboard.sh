#!/usr/bin/env bash
# dashboard.sh [TRIALS [ROWS]]: how soon the dashboard draws a store of many trials, and one of a long history.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit
e2e/scripts/install.sh debian
e2e/scripts/build.sh plugin
PATH=$PLUGINS:$PATH python3 -B e2e/bench/dashboard/measure.py "$@"
