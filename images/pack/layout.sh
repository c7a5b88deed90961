#!/usr/bin/env bash
# layout.sh NAME ROOTFS CONFIG [BASE]: makes the OCI layout of localhost/NAME:dev.
#
# CONFIG is the image's runtime config, as JSON. BASE is an image made here, whose first layer and variables it takes.
# The same files give the same digests. /usr/local/bin is a layer of its own, so a rebuilt program is a small change.
. "$(dirname "$0")/../../e2e/env.sh"
name=$1 rootfs=$2 config=$3 base=${4:-}
layout=$IMAGES/$name.new

# Stores stdin as a blob and prints its descriptor.
blob() {
  local digest
  digest=$(tee "$layout/blob" | openssl dgst -sha256 -r | cut -d' ' -f1)
  jq --null-input --arg type "application/vnd.oci.image.$1" --arg digest "sha256:$digest" \
    --argjson size "$(stat --format %s "$layout/blob")" '{mediaType: $type, $digest, $size}'
  mv "$layout/blob" "$layout/blobs/sha256/$digest"
}

layer() {
  tar --create --directory "$rootfs" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=a+rX "$@" |
    blob layer.v1.tar
}

# Prints the path of the base's blob whose digest FILTER finds in FILE.
base_blob() { echo "$IMAGES/$base/blobs/sha256/$(jq --raw-output "$1 | ltrimstr(\"sha256:\")" "$2")"; }

rm -rf "$layout"
mkdir -p "$layout/blobs/sha256" "$rootfs/usr/local/bin"
beneath='' variables='["PATH=/usr/local/bin:/usr/bin:/bin"]'
if [[ $base ]]; then
  manifest=$(base_blob '.manifests[0].digest' "$IMAGES/$base/index.json")
  ln "$(base_blob '.layers[0].digest' "$manifest")" "$layout/blobs/sha256"
  beneath=$(jq '.layers[0]' "$manifest")
  variables=$(jq .config.Env "$(base_blob .config.digest "$manifest")")
fi
layers=$({ echo "$beneath" && layer --exclude './usr/local/bin/*' . && layer ./usr/local/bin; } | jq --slurp .)
config=$(jq --compact-output --argjson config "$config" --argjson variables "$variables" \
  --arg architecture "$(dpkg --print-architecture)" '{
    $architecture, os: "linux",
    config: ($config | .Env = $variables + .Env),
    rootfs: {type: "layers", diff_ids: map(.digest)}
  }' <<<"$layers" | blob config.v1+json)
jq --compact-output --argjson config "$config" \
  '{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: .}' <<<"$layers" |
  blob manifest.v1+json |
  jq --arg name "localhost/$name:dev" '{
    schemaVersion: 2,
    manifests: [.annotations = {"io.containerd.image.name": $name, "org.opencontainers.image.ref.name": "dev"}]
  }' >"$layout/index.json"
echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
rm -rf "${IMAGES:?}/$name"
mv "$layout" "$IMAGES/$name"
