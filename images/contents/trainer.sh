#!/usr/bin/env bash
# trainer.sh PROGRAM DIR: fills DIR with the root file system of a trainer's image.
#
#   usr/local/bin   PROGRAM
#   usr/lib*        the loader and every library that PROGRAM needs
#   usr/share       Fashion-MNIST, uncompressed, and the licences
#
# Run again on the same DIR, it redoes only the files whose sources have changed.
. "$(dirname "$(readlink -f "$0")")/common.sh"
(($# == 2)) || fail "usage: LIBTORCH=FOLDER ${0##*/} PROGRAM DIR"
[[ -d ${LIBTORCH:-}/lib ]] || fail "LIBTORCH must name the torch folder that $1 was built against"
[[ -f $1 ]] || fail "$1 does not exist: build it first"
root=$2
dataset=/usr/share/datasets/fashion-mnist
[[ -d $dataset ]] || fail "$dataset is missing: install Debian's dataset-fashion-mnist"

LD_LIBRARY_PATH=$LIBTORCH/lib place_libraries "$1"

for archive in "$dataset"/*-ubyte.gz; do
  place unpacked 644 "$archive" "${archive%.gz}"
done
place copied 644 "$repository/trainer-image/fashion-mnist-credit.txt" "$dataset/README"

place_credits dataset-fashion-mnist libc6 libgcc-s1 libstdc++6
place_wheel_credits "$LIBTORCH/.."

install -d -m 1777 "$root/tmp"
place_program "$1"
