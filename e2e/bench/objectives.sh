#!/usr/bin/env bash
# Compares the searchers with Optuna's on several objectives and on constraints. Needs no cluster. Takes --help.
exec "$(dirname "$0")/tuning/run.sh" objectives "$@"
