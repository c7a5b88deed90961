#!/usr/bin/env bash
# operator.sh: the operator's CPU time for a trial under TPE with ASHA, at 10,000 trials against 1,000. Needs no cluster.
exec "$(dirname "$0")/simulation.sh" --operator-cost
