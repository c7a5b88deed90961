#!/usr/bin/env bash
# image.sh [--cuda] PATH NAME: builds the trainer whose crate is in PATH into the image localhost/NAME:dev.
#
# It writes an OCI archive and prints its path. If the local cluster is up, its nodes get the image too.
. "$(dirname "$0")/../cluster/env.sh"

usage='usage: ./dev image [--cuda] PATH NAME'
cuda='' operands=()
for argument; do
  case $argument in
    --cuda) cuda=cuda ;;
    -h | --help) echo "$usage" && exit ;;
    -*) die "there is no option $argument; $usage" ;;
    *) operands+=("$argument") ;;
  esac
done
((${#operands[@]} == 2)) || die "$usage"
crate=${operands[0]%Cargo.toml} name=${operands[1]}
[[ -f ${crate:=.}/Cargo.toml ]] || die "$crate has no Cargo.toml; start from a copy of $ROOT/templates/trainer"
[[ $name =~ ^[a-z0-9]+([_-][a-z0-9]+)*$ ]] ||
  die "'$name' is no name for an image: use lower-case letters and digits, with - or _ between them"
[[ $name != @(cultivar-*|busybox|pause) ]] || die "the name '$name' is taken by Cultivar's own images"

"$ROOT/e2e/scripts/install.sh" debian libtorch
CDPATH='' cd -- "$crate" || exit
# Cargo then starts from the versions that the library is tested with.
workspace=$(cargo locate-project --workspace --message-format plain)
[[ -e ${workspace%.toml}.lock ]] || cp "$ROOT/Cargo.lock" "${workspace%.toml}.lock"

profile=${CULTIVAR_PROFILE:-release}
step "Compiling $PWD ($profile)"
messages=$(cargo build --profile "$profile" --message-format json-render-diagnostics) ||
  die "$PWD does not build. In a copy of the template, first run: cargo add cultivar-trainer --path $ROOT/trainer-image"
mapfile -t programs < <(jq --raw-output --raw-input 'fromjson? | .executable // empty' <<<"$messages")
((${#programs[@]} == 1)) || die "an image holds one program, but $PWD builds ${#programs[@]}"

one_at_a_time images
"$ROOT/e2e/scripts/pack-trainer.sh" "${programs[0]}" "$name" "$cuda"
"$ROOT/e2e/scripts/archive.sh" "$name"
if init_pid >/dev/null; then
  "$ROOT/e2e/cluster/load.sh" "$name"
  step "On the local cluster, use: {image: localhost/$name:dev, command: [$(basename "${programs[0]}")]}"
fi
