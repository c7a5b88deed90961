#!/usr/bin/env bash
# PBT and PB2 beside random search, in memory, on tasks where a schedule matters. Needs no cluster. Takes --help.
exec "$(dirname "$0")/tuning/run.sh" schedules "$@"
