#!/usr/bin/env bash
# build.sh images | plugin | local: compiles and packs the images, or compiles the plugin, or it and the trainer.
#
# An image whose program and recipe are unchanged is left as it is.
. "$(dirname "$0")/../env.sh"
. "$ROOT/images/pack/common.sh"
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

build_images() {
  compile "the agent, the operator and the trainer" --bin cultivar-agent --bin cultivar-operator --bin cultivar-trainer
  local kind
  for kind in agent operator trainer; do pack_program "$kind" "$built/cultivar-$kind" "cultivar-$kind"; done
  pack busybox fill_busybox /bin/busybox '{"Cmd": ["sh"]}'
  pack pause fill_pause /bin/busybox '{"Entrypoint": ["sleep", "inf"], "User": "65535:65535"}'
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
