#!/usr/bin/env bash
# local.sh [ROW...] [--size FRACTION]: searches on this machine through the Python client, beside Ray Tune.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit
e2e/scripts/install.sh debian cluster python ray
e2e/scripts/build.sh plugin
as_root env "PATH=$PLUGINS:$PATH" PYTHONDONTWRITEBYTECODE=1 e2e/scripts/python.sh e2e/bench/speed/local.py "$@"
