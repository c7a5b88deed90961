#!/usr/bin/env bash
# store.sh [ROW...] [--size FRACTION] [--iterations N]: what long runs and slow stores cost, on the local cluster.
exec "$(dirname "$0")/speed/run.sh" costs.py "$@"
