#!/usr/bin/env bash
# Compares the searchers with Optuna's, in memory and on one core. Needs no cluster. See search.py for its options.
. "$(dirname "$0")/../env.sh"

venv=$CACHE/optuna
requirements=$ROOT/e2e/bench/search-requirements.txt
# The copy comes last, so an interrupted install is done again.
if ! cmp --silent "$requirements" "$venv/.installed"; then
  step "Installing Optuna"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
  cp "$requirements" "$venv/.installed"
fi

step "Building the searchers"
(cd "$ROOT" && nice cargo build --quiet --release --package cultivar-tuning --example search-bench)

export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1
exec nice "$venv/bin/python" "$ROOT/e2e/bench/search.py" "$CARGO_TARGET_DIR/release/examples/search-bench" "$@"
