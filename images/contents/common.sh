# Sourced by the scripts that fill an image's root file system. Both the Dockerfile and images/pack run those.
#
# Each sets `root`. Its program is the only file under usr/local, so that it can be a layer of its own.
# shellcheck shell=bash disable=SC2034,SC2154
set -euo pipefail
shopt -s inherit_errexit
umask 022

repository=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..

fail() {
  echo "error: $*" >&2
  exit 1
}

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

# With no ld.so.cache the loader searches only its built-in folders, and libc's is one of them.
library_folder() { dirname "$(ldd /bin/sh | awk '$1 ~ /^libc\.so/ {sub(/^\/usr/, "", $3); print "/usr" $3}')"; }

# place_libraries PROGRAM: its loader and libraries. They go under usr, as in Debian, so that it can be the base image.
place_libraries() {
  local needed libraries name arrow source top
  needed=$(ldd "$1")
  ! grep 'not found' <<<"$needed" >&2 || fail "$1 needs libraries that are missing here"
  libraries=$(library_folder)
  while read -r name arrow source; do
    source=${source% (*}
    case $name in
      /*)
        name=${name#/usr} && top=$(cut -d/ -f2 <<<"$name")
        place copied 755 "$name" "/usr$name"
        [[ -e $root/$top ]] || ln --symbolic "usr/$top" "$root/$top"
        ;;
      libtorch*.so | libc10.so) place stripped 755 "$source" "$libraries/$name" ;;
      *) [[ $arrow != '=>' ]] || place copied 755 "$source" "$libraries/$name" ;;
    esac
  done <<<"$needed"
}

# place_credits PACKAGE...: the licences of Cultivar and of these packages of Debian's, and their versions, for scanners.
place_credits() {
  local docs=/usr/share/doc package folder
  place copied 644 "$repository/LICENSE" "$docs/cultivar/LICENSE"
  place copied 644 /etc/os-release /usr/lib/os-release
  mkdir -p "$root/var/lib/dpkg/status.d"
  for package; do
    [[ -e $docs/$package/copyright ]] || continue
    folder=$(realpath "$docs/$package")
    place copied 644 "$folder/copyright" "$folder/copyright"
    # Docker won't copy a folder over a base image's link.
    [[ ! -L $docs/$package ]] || ln --symbolic --force --no-dereference "${folder#"$docs"/}" "$root$docs/$package"
    # Some are installed for several architectures, and others are for none.
    { dpkg-query --status "$package" 2>/dev/null || dpkg-query --status "$package:$(dpkg --print-architecture)"; } \
      >"$root/var/lib/dpkg/status.d/$package"
  done
}

# place_wheel_credits FOLDER: the same for the wheels that pip has installed there.
place_wheel_credits() {
  local file package
  while IFS= read -r -d '' file; do
    package=${file%%.dist-info/*}
    place copied 644 "$1/$file" "/usr/share/doc/$package/$(basename "$file")"
  done < <(find -H "$1" -maxdepth 4 -type f \( -iname 'licen[cs]e*' -o -name 'NOTICE*' \) \
    \( -path "$1/*.dist-info/*" -o -path "$1/nvidia/*" \) -printf '%P\0')
  for file in "$1"/*.dist-info/METADATA; do
    [[ ! -e $file ]] || place copied 644 "$file" "/usr/share/doc/wheels/${file#"$1"/}"
  done
}

place_program() { place stripped 755 "$1" "/usr/local/bin/$(basename "$1")"; }
