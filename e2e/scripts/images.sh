#!/usr/bin/env bash
# Writes the product's images as OCI archives, and prints their paths.
. "$(dirname "$0")/../env.sh"
one_at_a_time images

"$ROOT/e2e/scripts/install.sh" debian libtorch
"$ROOT/e2e/scripts/build.sh"
for name in cultivar-{agent,operator,trainer}; do
  tar --create --file "$IMAGES/$name.tar" --directory "$IMAGES/$name" oci-layout index.json blobs
  echo "$IMAGES/$name.tar"
done
step "Push each with: skopeo copy oci-archive:PATH docker://REGISTRY/NAME:TAG"
