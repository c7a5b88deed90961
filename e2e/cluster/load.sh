#!/usr/bin/env bash
# load.sh NAME...: gives every node the images that pack.sh made, sending only the blobs that it lacks.
. "$(dirname "$0")/env.sh"

load() {
  local node=$1 name=$2 layout=$IMAGES/$2 digest present missing
  digest=$(jq --raw-output '.manifests[0].digest' "$layout/index.json")
  # Not the node's own list: that names an image before it is unpacked.
  local stamp=$STATE/loaded/node$node-$name
  [[ -f $stamp && $(<"$stamp") == "$digest" ]] && return
  step "Loading $name on node$node"
  present=$(node_ctr "$node" content list --quiet | sed 's|^sha256:|blobs/sha256/|' | sort)
  mapfile -t missing < <(comm -23 <(cd "$layout" && find blobs -type f | sort) <(echo "$present"))
  rm -f "$stamp"
  tar --create --directory "$layout" oci-layout index.json "${missing[@]}" | node_ctr "$node" images import - >/dev/null
  echo "$digest" >"$stamp"
}

mkdir -p "$STATE/loaded"
for name; do
  for node in "${NODES[@]}"; do load "$node" "$name"; done
done
