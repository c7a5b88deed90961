#!/usr/bin/env bash
# Compiles libcultivar_cuda.so, which the trainer loads to use a GPU, as FILE.
#
# WHEELS is a folder into which pip has installed images/contents/cuda.txt.
. "$(dirname "$(readlink -f "$0")")/common.sh"
[[ $# -eq 2 ]] || fail "usage: LIBTORCH=FOLDER cuda-library.sh WHEELS FILE"
[[ -f ${LIBTORCH:-}/lib/libtorch_cuda.so ]] || fail "LIBTORCH must name the torch folder of a CUDA build"
[[ -d $1/nvidia/nccl ]] || fail "$1 lacks NVIDIA's libraries: install images/contents/cuda.txt there"
nvidia=$1/nvidia
mkdir -p "$(dirname "$2")"

"${CXX:-c++}" -std=c++20 -shared -fPIC -s -fvisibility-inlines-hidden -DUSE_DISTRIBUTED -DUSE_C10D_NCCL -DUSE_NCCL \
  -isystem "$LIBTORCH/include" -isystem "$LIBTORCH/include/torch/csrc/api/include" \
  -isystem "$LIBTORCH/../nvidia/cu13/include" -isystem "$nvidia/cu13/include" -isystem "$nvidia/nccl/include" \
  "$repository/trainer-image/shim/cultivar_cuda.cpp" -o "$2" \
  -Wl,--no-undefined -L "$LIBTORCH/lib" -ltorch_cuda -ltorch_cpu -lc10_cuda -lc10
