#!/usr/bin/env bash
# operator.sh PROGRAM DIR: fills DIR with the root file system of the operator's image.
. "$(dirname "$(readlink -f "$0")")/common.sh"
(($# == 2)) || fail "usage: operator.sh PROGRAM DIR"
root=$2

place_libraries "$1"
place_credits libc6 libgcc-s1
place_program "$1"
