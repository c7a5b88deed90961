# Sourced, after e2e/env.sh, to pack programs that are compiled already. It needs no image builder.
#
# The files are those of images/contents. The settings repeat the Dockerfile's, and ./dev bench dockerfile compares both.
# shellcheck shell=bash

# pack NAME FILL SOURCE CONFIG [BASE]: the image of what `FILL SOURCE DIR` writes, unless it is up to date.
pack() {
  local name=$1 fill=$2 source=$3 rootfs=$IMAGES/$1.rootfs stamp=$IMAGES/$1/inputs inputs
  inputs=$({
    echo "$(basename "$source") ${*:4}"
    [[ -d $source ]] || cat "$source"
    declare -f "$fill" || true
    cat "$ROOT"/{images/{contents/*,pack/layout.sh},trainer-image/shim/cultivar_cuda.*}
  } | cksum)
  [[ -f $stamp && $(<"$stamp") == "$inputs" ]] && return
  step "Packing $name"
  rm -rf "$rootfs"
  "$fill" "$source" "$rootfs"
  "$ROOT/images/pack/layout.sh" "$name" "$rootfs" "${@:4}"
  rm -rf "$rootfs"
  echo "$inputs" >"$stamp"
}

# pack_program KIND PROGRAM NAME [cuda]: KIND is operator, agent or trainer. Trainers share all layers but the program's.
pack_program() {
  local config base=()
  if [[ ${4:-} == cuda ]]; then
    "$ROOT/e2e/scripts/install.sh" cuda
    pack cultivar-cuda "$ROOT/images/contents/cuda.sh" "$CACHE/cuda" \
      '{"Env": ["LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/lib64", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"]}'
    base=(cultivar-cuda)
  fi
  config=$(jq --null-input --arg command "$(basename "$2")" '{Entrypoint: [$command], User: "65532:65532"}')
  pack "$3" "$ROOT/images/contents/$1.sh" "$2" "$config" "${base[@]}"
}
