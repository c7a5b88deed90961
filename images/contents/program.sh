#!/usr/bin/env bash
# program.sh ARGS...: runs `cargo build ARGS` in this folder, and prints the path of the one program that it makes.
. "$(dirname "$(readlink -f "$0")")/common.sh"

messages=$(cargo build --message-format json-render-diagnostics "$@") || fail "$PWD does not build"
mapfile -t programs < <(jq --raw-output --raw-input 'fromjson? | .executable // empty' <<<"$messages")
((${#programs[@]} == 1)) || fail "an image holds one program, but $PWD builds ${#programs[@]}"
echo "${programs[0]}"
