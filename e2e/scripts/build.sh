#!/usr/bin/env bash
# build.sh images | plugin | local: compiles and packs the images, or compiles the plugin, or it and the trainer.
#
# An image whose program and recipe are unchanged is left as it is.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit
umask 022

profile=${CULTIVAR_PROFILE:-release}
case $profile in
  release) built=$CARGO_TARGET_DIR/release ;;
  dev) built=$CARGO_TARGET_DIR/debug ;;
  *) die "CULTIVAR_PROFILE must be release or dev, not '$profile'" ;;
esac

# The whole workspace is selected, as for the tests, so that features resolve alike and nothing is built twice.
compile() {
  step "Compiling $1 ($profile)"
  cargo build --locked --profile "$profile" --workspace "${@:2}"
}

fill_busybox() {
  install -D "$1" "$2/bin/busybox"
  install -d -m 1777 "$2/tmp"
  "$1" --list | grep -vx busybox | xargs -I{} ln -s busybox "$2/bin/{}"
}

fill_pause() { install -D "$1" "$2/bin/sleep"; }

fill_cultivar-agent() {
  [[ $(readelf --program-headers "$1") != *INTERP* ]] || die "$1 is not static: is RUSTC_WORKSPACE_WRAPPER overridden?"
  install -D --strip "$1" "$2/usr/local/bin/cultivar-agent"
  # Mozilla's roots alone: the host's bundle may hold private ones.
  mkdir -p "$2/etc/ssl/certs"
  awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$2/etc/ssl/certs/ca-certificates.crt"
}

fill_cultivar-operator() {
  install -D --strip "$1" "$2/usr/local/bin/cultivar-operator"
  ldd "$1" | grep -o '/[^ ]*' | xargs -I{} install -D {} "$2/{}"
}

fill_cultivar-trainer() { trainer-image/rootfs.sh "$1" "$2"; }

image() {
  local name=$1 program=$2 config=$3 rootfs=$IMAGES/$1.rootfs stamp=$IMAGES/$1/inputs inputs
  inputs=$(cat "$program" e2e/scripts/{build,pack}.sh trainer-image/rootfs.sh | cksum)
  [[ -f $stamp && $(<"$stamp") == "$inputs" ]] && return
  step "Packing $name"
  rm -rf "$rootfs"
  "fill_$name" "$program" "$rootfs"
  e2e/scripts/pack.sh "$name" "$rootfs" "$config"
  rm -rf "$rootfs"
  echo "$inputs" >"$stamp"
}

program_image() { image "$1" "$built/$1" "{\"Entrypoint\": [\"$1\"], \"User\": \"65532:65532\"}"; }

build_images() {
  compile "the agent, the operator and the trainer" --bin cultivar-agent --bin cultivar-operator --bin cultivar-trainer
  program_image cultivar-agent
  program_image cultivar-operator
  program_image cultivar-trainer
  image busybox /bin/busybox '{"Cmd": ["sh"]}'
  image pause /bin/busybox '{"Entrypoint": ["sleep", "inf"], "User": "65535:65535"}'
}

build_plugin() {
  compile "the plugin" --bin kubectl-cultivar --bin kubectl_complete-cultivar
  mkdir -p "$PLUGINS"
  ln --symbolic --force "$built"/kubectl{,_complete}-cultivar "$PLUGINS"
}

build_local() {
  compile "the plugin and the trainer" --bin kubectl-cultivar --bin cultivar-trainer
  mkdir -p "$PLUGINS"
  ln --symbolic --force "$built"/{kubectl-cultivar,cultivar-trainer} "$PLUGINS"
}

case ${1:-images} in
  images | plugin | local) "build_${1:-images}" ;;
  *) die "there is nothing called '$1' to build: choose images, plugin or local" ;;
esac
