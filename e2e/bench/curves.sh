#!/usr/bin/env bash
# Usage: curves.sh FOLDER. Replays ASHA beside three other tuners on tables of learning curves. Needs no cluster. Takes --help.
if (($# == 0)); then
  echo "Not run: curves needs a folder of learning curves, which docs/quality.md describes." >&2
  exit
fi
exec "$(dirname "$0")/tuning/run.sh" curves "$@"
