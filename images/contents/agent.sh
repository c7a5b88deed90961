#!/usr/bin/env bash
# agent.sh PROGRAM DIR: fills DIR with the root file system of the agent's image.
. "$(dirname "$(readlink -f "$0")")/common.sh"
(($# == 2)) || fail "usage: agent.sh PROGRAM DIR"
root=$2

[[ $(readelf --program-headers "$1") != *INTERP* ]] || fail "$1 is not static: is RUSTC_WORKSPACE_WRAPPER overridden?"
# Mozilla's roots alone: the builder's bundle may hold private ones.
mkdir -p "$root/etc/ssl/certs"
awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
place_credits ca-certificates libc6
place_program "$1"
