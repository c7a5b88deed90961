#!/usr/bin/env bash
# pack-trainer.sh PROGRAM NAME [cuda]: makes the image NAME of a program that is built on the trainer's library.
#
# All such images share their layers but for the program's. The one with CUDA's libraries is packed once.
. "$(dirname "$0")/../env.sh"
program=$1 name=$2
rootfs=$IMAGES/$name.rootfs
trap 'rm -rf "$rootfs"' EXIT

pack_cuda() {
  local stamp=$IMAGES/cultivar-cuda/inputs inputs
  inputs=$(cd "$ROOT" && cat e2e/packages/{cuda,libtorch}.txt e2e/scripts/pack{,-trainer}.sh \
    trainer-image/{cuda{,-library}.sh,shim/cultivar_cuda.*} | cksum)
  [[ -f $stamp && $(<"$stamp") == "$inputs" ]] && return
  "$ROOT/e2e/scripts/install.sh" cuda
  step "Packing CUDA's libraries"
  "$ROOT/trainer-image/cuda.sh" "$CACHE/cuda" "$rootfs"
  # Where nodes mount the driver. NVIDIA_VISIBLE_DEVICES stays unset, or a pod that asked for no GPU would get them all.
  "$ROOT/e2e/scripts/pack.sh" cultivar-cuda "$rootfs" '{"Env": [
    "LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/lib64", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"
  ]}'
  rm -rf "$rootfs"
  echo "$inputs" >"$stamp"
}

rm -rf "$rootfs"
base=()
if [[ ${3:-} == cuda ]]; then
  pack_cuda
  base=(cultivar-cuda)
fi
step "Packing $name"
"$ROOT/trainer-image/rootfs.sh" "$program" "$rootfs"
config=$(jq --null-input --arg command "$(basename "$program")" '{Entrypoint: [$command], User: "65532:65532"}')
"$ROOT/e2e/scripts/pack.sh" "$name" "$rootfs" "$config" "${base[@]}"
