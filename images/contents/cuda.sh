#!/usr/bin/env bash
# Fills DIR with what a trainer needs, beyond trainer.sh, to use a GPU. The driver's own libraries come from the node.
#
#   usr/lib         libcultivar_cuda.so, from cuda-library.sh; libtorch's CUDA half; NVIDIA's libraries
#   usr/share/doc   their licences
#
# WHEELS is a folder into which pip has installed images/contents/cuda.txt.
. "$(dirname "$(readlink -f "$0")")/common.sh"
[[ $# -eq 2 ]] || fail "usage: LIBTORCH=FOLDER cuda.sh WHEELS DIR"
nvidia=$1/nvidia
root=$2
libraries=$root$(library_folder)

"$repository/images/contents/cuda-library.sh" "$1" "$libraries/libcultivar_cuda.so"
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

place_wheel_credits "$1"
