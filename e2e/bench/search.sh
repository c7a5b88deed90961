#!/usr/bin/env bash
# Compares the searchers with Optuna's and Rustuna's, in memory and on one core. Needs no cluster. Takes --help.
exec "$(dirname "$0")/tuning/run.sh" search "$@"
