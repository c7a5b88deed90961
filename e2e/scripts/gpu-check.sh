#!/usr/bin/env bash
# gpu-check.sh [FOLDER]: compiles the trainer and the plugin, and writes the folder that checks them on a GPU.
. "$(dirname "$0")/../env.sh"
[[ $# -le 1 && ${1:-} != -* ]] || die "usage: ./dev gpu-check [FOLDER]"

"$ROOT/e2e/scripts/install.sh" debian libtorch
"$ROOT/e2e/scripts/build.sh" local
"$ROOT/e2e/scripts/pack-gpu-check.sh" "$PLUGINS" "${1:-$CACHE/gpu-check}"
