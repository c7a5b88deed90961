#!/usr/bin/env bash
# dashboard.sh [ROW...] [--size FRACTION]: how soon the dashboard draws many trials, and one long history. See --help.
exec "$(dirname "$0")/speed/run.sh" dashboard.py "$@"
