#!/usr/bin/env bash
# compile.sh KIND [CRATE]: the Dockerfile's step that compiles the operator, the agent, the trainer or a trainer's CRATE.
#
# It leaves the program in /program, and the rest of its image in /image. /build is a cache that outlives the step.
set -euo pipefail
kind=$1 crate=${2:-}
build=/build/$(uname -m)-$(getconf GNU_LIBC_VERSION | tr ' ' -)
export CARGO_TARGET_DIR=$build/target CARGO_INCREMENTAL=0
export RUSTC_WORKSPACE_WRAPPER=$build/cultivar/images/static-agent.sh

# Cargo goes by files' times, and would take an older checkout for one that it has compiled. Here a change is always new.
mirror() { rsync --recursive --links --perms --checksum --delete --mkpath "$1/" "$2"; }

mirror /context "$build/cultivar"
if [[ $crate ]]; then
  # Its manifest names a clone of Cultivar on its owner's machine.
  sed --in-place --regexp-extended "s#(path *= *\")[^\"]*(trainer-image|crates/sdk)/?\"#\\1$build/cultivar/\\2\"#" "$crate/Cargo.toml"
  # Cargo then starts from the versions that the library is tested with.
  [[ -e $crate/Cargo.lock ]] || cp /context/Cargo.lock "$crate"
  mirror "$crate" "$build/own-crate"
  cd "$build/own-crate"
  selection=()
else
  cd "$build/cultivar"
  # With the whole workspace, features resolve as in the tests, and the images share their dependencies.
  selection=(--locked --workspace --bin "cultivar-$kind")
fi
program=$(/context/images/contents/program.sh --profile "$PROFILE" "${selection[@]}")
"/context/images/contents/$kind.sh" "$program" /image
mv /image/usr/local/bin /program
