#!/usr/bin/env bash
# Fills DIR with what a trainer needs, beyond rootfs.sh, to use a GPU. The driver's own libraries come from the node.
#
#   lib/x86_64-linux-gnu   libcultivar_cuda.so, compiled here; libtorch's CUDA half; NVIDIA's libraries
#   usr/share/doc          their licences
#
# WHEELS is a folder into which pip has installed e2e/packages/cuda.txt.
set -euo pipefail

fail() {
  echo "cuda.sh: $*" >&2
  exit 1
}

[[ $# -eq 2 ]] || fail "usage: LIBTORCH=FOLDER cuda.sh WHEELS DIR"
[[ -f ${LIBTORCH:-}/lib/libtorch_cuda.so ]] || fail "LIBTORCH must name the torch folder of a CUDA build"
[[ -d $1/nvidia/nccl ]] || fail "$1 lacks NVIDIA's libraries: install e2e/packages/cuda.txt there"
nvidia=$1/nvidia
root=$2
libraries=$root/lib/x86_64-linux-gnu
umask 022
mkdir -p "$libraries"

search=$LIBTORCH/lib$(printf ':%s' "$nvidia"/*/lib)
"${CXX:-c++}" -std=c++20 -shared -fPIC -s -fvisibility-inlines-hidden -DUSE_DISTRIBUTED -DUSE_C10D_NCCL -DUSE_NCCL \
  -isystem "$LIBTORCH/include" -isystem "$LIBTORCH/include/torch/csrc/api/include" \
  -isystem "$LIBTORCH/../nvidia/cu13/include" -isystem "$nvidia/cu13/include" -isystem "$nvidia/nccl/include" \
  "$(dirname "$0")/shim/cultivar_cuda.cpp" -o "$libraries/libcultivar_cuda.so" \
  -Wl,--no-undefined -L "$LIBTORCH/lib" -ltorch_cuda -ltorch_cpu -lc10_cuda -lc10

# These are opened by name when they are first used, so no other library lists them.
opened=(
  "$LIBTORCH"/lib/lib{torch_cuda_linalg,caffe2_nvrtc}.so
  "$nvidia"/cudnn/lib/libcudnn_*.so.*
  "$nvidia"/cu13/lib/libnvrtc-builtins.so.*
)
needed() { LD_LIBRARY_PATH=$search ldd "$@" | grep ' => ' | grep -v '^\slibcuda\.so'; }
paths() { sed 's/.* => //; s/ (0x.*//' | xargs --delimiter '\n' realpath --no-symlinks | sort --unique; }

wanted=$(needed "$libraries/libcultivar_cuda.so" "${opened[@]}")
if grep 'not found' <<<"$wanted" >&2; then
  fail "CUDA needs libraries that are missing here"
fi
mapfile -t files < <(comm -23 <(paths <<<"$wanted") <({ needed "$LIBTORCH/lib/libtorch_cpu.so" &&
  echo "$LIBTORCH/lib/libtorch_cpu.so"; } | paths))
# They come to gigabytes, so they are linked where that is possible.
for file in "${files[@]}" "${opened[@]}"; do
  ln --logical --force "$file" "$libraries" 2>/dev/null || cp --remove-destination "$file" "$libraries"
done

while IFS= read -r -d '' licence; do
  package=${licence#"$1"/}
  install -D -m 644 "$licence" "$root/usr/share/doc/${package%%.dist-info/*}/$(basename "$licence")"
done < <(find "$1" -maxdepth 4 -type f -iname 'licen[cs]e*' \( -path '*.dist-info/*' -o -path '*/nvidia/*' \) -print0)
