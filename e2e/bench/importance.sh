#!/usr/bin/env bash
# Compares `kubectl cultivar importance` with Optuna's importances, on functions whose answer is known. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh debian libtorch tuners
e2e/scripts/build.sh plugin
exec "$CACHE/tuners/bin/python" -B e2e/bench/importance.py "$PLUGINS/kubectl-cultivar" "$@"
