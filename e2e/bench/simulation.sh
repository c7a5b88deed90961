#!/usr/bin/env bash
# simulation.sh [COUNT] [--from SEED] [--keep-going] | --replay SEED: the crash simulation's long run. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh debian
exec cargo run --locked --release -p cultivar-simulation -- "$@"
