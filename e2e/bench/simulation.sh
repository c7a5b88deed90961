#!/usr/bin/env bash
# simulation.sh [COUNT] [--from SEED] [--keep-going] | --replay SEED: the crash simulation's long run. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh debian
# The packages that the images select, so that nothing is built twice.
cargo build --locked --release --workspace --bin cultivar-simulation
exec "$CARGO_TARGET_DIR/release/cultivar-simulation" "$@"
