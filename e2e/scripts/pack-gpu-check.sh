#!/usr/bin/env bash
# pack-gpu-check.sh PROGRAMS FOLDER: writes the GPU check's FOLDER from a trainer and a plugin that are built already.
. "$(dirname "$0")/../env.sh"
(($# == 2)) || die "usage: pack-gpu-check.sh PROGRAMS FOLDER"
programs=$1 folder=$(realpath --canonicalize-missing "$2")
library=$CACHE/cuda-library/libcultivar_cuda.so
limit_mib=60
umask 022

compile_library() {
  local stamp=${library%/*}/inputs inputs
  inputs=$(cd "$ROOT" && cat images/contents/{cuda.txt,libtorch.txt,cuda-library.sh} trainer-image/shim/cultivar_cuda.* | cksum)
  [[ -f $stamp && $(<"$stamp") == "$inputs" ]] && return
  rm -f "$stamp"
  "$ROOT/e2e/scripts/install.sh" libtorch cuda
  step "Compiling ${library##*/}"
  "$ROOT/images/contents/cuda-library.sh" "$CACHE/cuda" "$library"
  echo "$inputs" >"$stamp"
}

if [[ -e $folder && ! -d $folder/gpu_check ]]; then
  [[ -d $folder && ! $(ls -A "$folder") ]] || die "$folder holds something else: name a new or an empty folder"
elif [[ -e $folder && ! -f $folder/build.json ]]; then
  die "$folder was not written by ./dev gpu-check: name a new or an empty folder"
fi
one_at_a_time gpu-check
compile_library

step "Packing the GPU check"
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
install -D --strip --target-directory "$work/programs" "$programs"/{cultivar-trainer,kubectl-cultivar} "$library"
# LD_LIBRARY_PATH wins over a RUNPATH, and loses to an RPATH.
[[ $(readelf --dynamic "$work"/programs/*) != *'(RPATH)'* ]] ||
  die "a program has an RPATH, and would prefer this machine's libtorch: link it with --enable-new-dtags"
glibc=$(readelf --version-info "$work"/programs/* | grep -oP 'Name: GLIBC_\K[0-9.]+' | sort --version-sort | tail -1)
gzip --no-name "$work"/programs/*

cp --recursive "$ROOT/e2e/gpu_check" "$ROOT/LICENSE" "$work"
find "$work" -name __pycache__ -prune -exec rm -r {} +
mv "$work/gpu_check/run" "$work"
pinned() { grep -oP "^$1==\K[0-9]+\.[0-9]+" "$ROOT/images/contents/libtorch.txt"; }
jq --null-input --arg glibc "$glibc" --arg torch "$(pinned torch)" --arg cuda "$(pinned nvidia-cuda-runtime)" \
  --arg commit "$(git -C "$ROOT" describe --always --dirty 2>/dev/null || echo unknown)" \
  --arg profile "${CULTIVAR_PROFILE:-release}" '$ARGS.named' >"$work/build.json"

bytes=$(du --summarize --bytes "$work" | cut -f1)
((bytes < limit_mib << 20)) || die "the folder would have $((bytes >> 20)) MiB, and must stay under $limit_mib"
mkdir -p "$folder"
rm -rf "$folder"/{gpu_check,programs}
cp --recursive "$work"/* "$folder"
step "Wrote $((bytes >> 20)) MiB. Copy the folder to a machine with a GPU, and start its ./run"
echo "$folder"
