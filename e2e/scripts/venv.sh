#!/usr/bin/env bash
# venv.sh FOLDER PLUGIN: a fresh virtual environment with both wheels, for tests. The rest is the tests' Python's.
. "$(dirname "$0")/../env.sh"
python=$ROOT/e2e/scripts/python.sh
"$ROOT/images/release/wheels.sh" "$1/wheels" "$2"
"$python" -m venv --without-pip --system-site-packages "$1"
"$python" -m pip --python "$1/bin/python" install --quiet --no-index --no-cache-dir "$1"/wheels/*.whl 'cultivar[client]'
