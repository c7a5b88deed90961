#!/usr/bin/env bash
# Fills DIR with the root file system of a trainer image. There is no base image.
#
#   usr/local/bin   BINARY; the only file under usr/local, so that it can be a layer of its own
#   lib, lib64      the loader and every library that BINARY needs
#   usr/share       Fashion-MNIST, uncompressed, and the licences
#
# Run again on the same DIR, it redoes only the files whose sources have changed.
set -euo pipefail

fail() {
  echo "rootfs.sh: $*" >&2
  exit 1
}

[[ $# -eq 2 ]] || fail "usage: LIBTORCH=FOLDER rootfs.sh BINARY DIR"
[[ -d ${LIBTORCH:-}/lib ]] || fail "LIBTORCH must name the torch folder that $1 was built against"
[[ -f $1 ]] || fail "$1 does not exist: build it first"
binary=$1
root=$2
dataset=/usr/share/datasets/fashion-mnist
[[ -d $dataset ]] || fail "$dataset is missing: install Debian's dataset-fashion-mnist"

copied() { cp "$1" "$2"; }
stripped() { strip -o "$2" "$1"; }
unpacked() { gzip -dc "$1" >"$2"; }

# place HOW MODE SOURCE PATH. A finished file carries its source's time, which is how it is known to be current.
place() {
  local how=$1 mode=$2 source=$3 target=$root$4
  if [[ -e $target && ! $source -nt $target && ! $source -ot $target ]]; then
    return
  fi
  mkdir -p "$(dirname "$target")"
  "$how" "$source" "$target.partial"
  chmod "$mode" "$target.partial"
  touch -r "$source" "$target.partial"
  mv "$target.partial" "$target"
}

umask 022
needed=$(LD_LIBRARY_PATH=$LIBTORCH/lib ldd "$binary")
if grep 'not found' <<<"$needed" >&2; then
  fail "$binary needs libraries that are missing here"
fi

# With no ld.so.cache the loader searches only its built-in folders, and libc's is one of them.
libraries=$(dirname "$(awk '$1 ~ /^libc\.so/ {print $3}' <<<"$needed")")
while read -r name arrow source; do
  source=${source% (*}
  case $name in
    /*) place copied 755 "$name" "$name" ;;
    libtorch*.so | libc10.so) place stripped 755 "$source" "$libraries/$name" ;;
    *) [[ $arrow != '=>' ]] || place copied 755 "$source" "$libraries/$name" ;;
  esac
done <<<"$needed"

for archive in "$dataset"/*-ubyte.gz; do
  place unpacked 644 "$archive" "${archive%.gz}"
done

for package in dataset-fashion-mnist libc6 libgcc-s1 libstdc++6; do
  copyright=/usr/share/doc/$package/copyright
  [[ ! -e $copyright ]] || place copied 644 "$copyright" "$copyright"
done
place copied 644 "$(dirname "$0")/fashion-mnist-credit.txt" "$dataset/README"
while IFS= read -r -d '' licence; do
  package=${licence#"$LIBTORCH"/../}
  place copied 644 "$licence" "/usr/share/doc/${package%%.dist-info/*}/$(basename "$licence")"
done < <(find "$LIBTORCH"/../ -maxdepth 3 -type f -path '*.dist-info/*' \( -iname 'licen[cs]e*' -o -name 'NOTICE*' \) -print0)

install -d -m 1777 "$root/tmp"
place stripped 755 "$binary" "/usr/local/bin/$(basename "$binary")"
