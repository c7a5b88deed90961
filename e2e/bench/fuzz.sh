#!/usr/bin/env bash
# fuzz.sh [CASES [SEED]]: the property tests with `fuzz` in their names, on many new cases. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

export PROPTEST_CASES=${1:-20000} PROPTEST_RNG_SEED=${2:-$SRANDOM}
[[ $PROPTEST_CASES$PROPTEST_RNG_SEED =~ ^[0-9]+$ ]] || die "the cases and the seed must be whole numbers"

e2e/scripts/install.sh debian tools libtorch
step "Fuzzing with $PROPTEST_CASES cases a test, from the seed $PROPTEST_RNG_SEED"
LD_LIBRARY_PATH=$LIBTORCH/lib cargo test --locked --workspace --no-fail-fast -- fuzz ||
  die "to run the same cases again: ./dev bench fuzz $PROPTEST_CASES $PROPTEST_RNG_SEED"
