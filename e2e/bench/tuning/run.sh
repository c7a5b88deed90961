#!/usr/bin/env bash
# Usage: run.sh SCRIPT [ARGUMENTS]. Runs one of the scripts beside it on the tuning crate, with the peers installed.
. "$(dirname "$0")/../../env.sh"

"$ROOT/e2e/scripts/install.sh" tuners
step "Building the searchers"
(cd "$ROOT" && nice cargo build --quiet --release --locked --package cultivar-tuning --example search-bench)

export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1 HF_HUB_OFFLINE=1 RAY_USAGE_STATS_ENABLED=0
exec nice "$CACHE/tuners/bin/python" "$ROOT/e2e/bench/tuning/$1.py" "$CARGO_TARGET_DIR/release/examples/search-bench" "${@:2}"
