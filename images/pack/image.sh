#!/usr/bin/env bash
# image.sh [--new] [--cuda] PATH NAME: builds the trainer whose crate is in PATH into the image localhost/NAME:dev.
#
# --new first makes PATH a copy of the template. --cuda adds what a GPU needs.
# It writes an OCI archive and prints its path. If the local cluster is up, its nodes get the image too.
. "$(dirname "$0")/../../e2e/cluster/env.sh"
. "$ROOT/images/pack/common.sh"

usage='usage: ./dev image [--new] [--cuda] PATH NAME'
new='' cuda='' operands=()
for argument; do
  case $argument in
    --new) new=new ;;
    --cuda) cuda=cuda ;;
    -h | --help) echo "$usage" && exit ;;
    -*) die "there is no option $argument; $usage" ;;
    *) operands+=("$argument") ;;
  esac
done
((${#operands[@]} == 2)) || die "$usage"
crate=${operands[0]%Cargo.toml} name=${operands[1]}
crate=$(realpath --canonicalize-missing -- "${crate:-.}")
[[ $name =~ ^[a-z][a-z0-9]*(-[a-z0-9]+)*$ ]] ||
  die "'$name' is no name for an image: start with a letter, and use a to z, digits and single dashes"
[[ $name != @(cultivar-*|busybox|pause) ]] || die "the name '$name' is taken by Cultivar's own images"

copy_template() {
  local template=$ROOT/templates/trainer library text
  [[ -z $(ls -A "$crate" 2>/dev/null) ]] || die "$crate is not empty; leave out --new to build what is there"
  mkdir -p "$crate"
  cp -R "$template"/{src,.gitignore} "$crate"
  cp "$template/.gitignore" "$crate/.dockerignore"
  sed "s/spirals/$name/g" "$template/experiment.yaml" >"$crate/experiment.yaml"
  library=$(jq --null-input --arg path "$ROOT/trainer-image" '$path')
  text=$(sed "s/spirals/$name/" "$template/Cargo.toml")
  echo "${text/'"../../trainer-image"'/"$library"}" >"$crate/Cargo.toml"
}

[[ -z $new ]] || copy_template
[[ -f $crate/Cargo.toml ]] || die "$crate has no Cargo.toml; --new starts a crate there"
"$ROOT/e2e/scripts/install.sh" debian libtorch
cd "$crate" || exit
# Cargo then starts from the versions that the library is tested with.
workspace=$(cargo locate-project --workspace --message-format plain)
[[ -e ${workspace%.toml}.lock ]] || cp "$ROOT/Cargo.lock" "${workspace%.toml}.lock"

profile=${CULTIVAR_PROFILE:-release}
step "Compiling $PWD ($profile)"
program=$("$ROOT/images/contents/program.sh" --profile "$profile")

one_at_a_time images
pack_program trainer "$program" "$name" "$cuda"
"$ROOT/images/pack/archive.sh" "$name"
if init_pid >/dev/null; then
  "$ROOT/e2e/cluster/load.sh" "$name"
  step "On the local cluster, use: {image: localhost/$name:dev, command: [$(basename "$program")]}"
fi
