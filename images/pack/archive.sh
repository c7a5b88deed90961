#!/usr/bin/env bash
# archive.sh NAME...: writes images that layout.sh made as OCI archives, and prints their paths.
. "$(dirname "$0")/../../e2e/env.sh"

for name; do
  tar --create --file "$IMAGES/$name.tar.partial" --directory "$IMAGES/$name" oci-layout index.json blobs
  mv "$IMAGES/$name.tar"{.partial,}
  echo "$IMAGES/$name.tar"
done
step "To push an image: skopeo copy oci-archive:PATH docker://REGISTRY/NAME:TAG"
