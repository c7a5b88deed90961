#!/usr/bin/env bash
# $CULTIVAR_PYTHON: the tests' Python. Its PyTorch has a libtorch of its own, and must not find the trainer's.
. "$(dirname "$0")/../env.sh"
exec env -u LD_LIBRARY_PATH "$CACHE/python/bin/python" -s "$@"
