# Sourced by every script: where things are, and how to speak to the user.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
shopt -s inherit_errexit

ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
CACHE=$XDG_CACHE_HOME/cultivar
TOOLS=$CACHE/tools
IMAGES=$CACHE/images
PLUGINS=$CACHE/plugins

export CARGO_TARGET_DIR=$CACHE/target
# A different value rebuilds torch-sys, so this does not depend on the clone.
export LIBTORCH=$CACHE/libtorch-2.11.0/torch
export RUSTC_WORKSPACE_WRAPPER=$ROOT/images/static-agent.sh
export AWS_EC2_METADATA_DISABLED=true
[[ $PATH == "$TOOLS/bin:"* ]] || export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin

step() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

can_be_root() { ((EUID == 0)) || sudo true 2>/dev/null; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || die "$1 must run as root, and sudo is not installed"
    sudo --preserve-env env "PATH=$PATH" "$@"
  fi
}

# Makes a second run of the calling script wait for the first. Daemons must close descriptor 9.
one_at_a_time() {
  mkdir -p "$CACHE"
  exec 9>"$CACHE/$1.lock"
  flock --nonblock 9 || { step "Waiting for another ./dev" && flock 9; }
}
