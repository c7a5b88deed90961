#!/usr/bin/env bash
# roots.sh: the static agent looks up names in the roots of other distributions, with no network. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh debian cluster sysroot-2.{17,28,34,39}
cargo build --locked --workspace --bin cultivar-agent
e2e/bench/roots/run.sh "$CARGO_TARGET_DIR/debug/cultivar-agent"
