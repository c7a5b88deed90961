#!/usr/bin/env bash
# Compares the trainer with the same models in Python's PyTorch. Needs no cluster. See trainer.py for its options.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

# Python imports the very libtorch that the trainer links to, and that import fails without NVIDIA's libraries.
e2e/scripts/install.sh debian libtorch cuda libtorch-python
profile=${CULTIVAR_PROFILE:-release}
step "Compiling the trainer ($profile)"
# The packages that the images select, so that nothing is built twice.
cargo build --locked --profile "$profile" --workspace --bin cultivar-trainer

export PYTHONPATH=$LIBTORCH/..:$CACHE/libtorch-python:$CACHE/cuda PYTHONPYCACHEPREFIX=$CACHE/pycache
LD_LIBRARY_PATH=$LIBTORCH/lib$(printf ':%s' "$CACHE"/cuda/nvidia/*/lib)
export LD_LIBRARY_PATH
exec python3 -s e2e/bench/trainer.py "$CARGO_TARGET_DIR/${profile/dev/debug}/cultivar-trainer" "$@"
