#!/usr/bin/env bash
# images.sh [--no-cuda]: writes the product's images as OCI archives, and prints their paths.
. "$(dirname "$0")/../../e2e/env.sh"
. "$ROOT/images/pack/common.sh"
[[ $* == @(|--no-cuda) ]] || die "usage: ./dev images [--no-cuda]"
one_at_a_time images

"$ROOT/e2e/scripts/install.sh" debian cluster libtorch
"$ROOT/e2e/scripts/build.sh" images
names=(cultivar-{agent,operator,trainer})
if ((!$#)); then
  profile=${CULTIVAR_PROFILE:-release}
  program=$CARGO_TARGET_DIR/${profile/dev/debug}/cultivar-trainer
  pack_program trainer "$program" cultivar-trainer-cuda cuda
  names+=(cultivar-trainer-cuda)
fi
"$ROOT/images/pack/archive.sh" "${names[@]}"
