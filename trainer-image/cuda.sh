#!/usr/bin/env bash
# Fills DIR with what a trainer needs, beyond rootfs.sh, to use a GPU. The driver's own libraries come from the node.
#
#   lib/x86_64-linux-gnu   libcultivar_cuda.so, from cuda-library.sh; libtorch's CUDA half; NVIDIA's libraries
#   usr/share/doc          their licences
#
# WHEELS is a folder into which pip has installed e2e/packages/cuda.txt.
set -euo pipefail

fail() {
  echo "cuda.sh: $*" >&2
  exit 1
}

[[ $# -eq 2 ]] || fail "usage: LIBTORCH=FOLDER cuda.sh WHEELS DIR"
nvidia=$1/nvidia
root=$2
libraries=$root/lib/x86_64-linux-gnu
umask 022

"$(dirname "$0")/cuda-library.sh" "$1" "$libraries/libcultivar_cuda.so"
search=$LIBTORCH/lib$(printf ':%s' "$nvidia"/*/lib)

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
