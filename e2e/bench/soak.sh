#!/usr/bin/env bash
# soak.sh [MINUTES] [--seed N]: searches under faults that leave no time to save, then an audit of their stores.
#
# It deletes the pod of the cluster's operator, time and again.
exec "$(dirname "$0")/speed/run.sh" soak.py "$@"
