#!/usr/bin/env bash
# push.sh FOLDER REGISTRY: pushes the images and the chart that ./dev release wrote. Log in with skopeo and helm first.
. "$(dirname "$0")/../../e2e/env.sh"
(($# == 2)) || die "usage: push.sh FOLDER REGISTRY"
registry=${2%/}
cd "$1" || exit
sha256sum --check --quiet SHA256SUMS >&2 || die "$1 is not a whole release"
chart=$(echo cultivar-*.tgz)
version=${chart#cultivar-} version=${version%.tgz}
grep --quiet --fixed-strings "\"$registry/cultivar-operator:$version\"" install.yaml ||
  die "this release was written for another registry than $registry, and its chart would pull from there"

for archive in *.oci.tar; do
  reference=$registry/${archive%"-$version.oci.tar"}:$version
  step "Pushing $reference"
  skopeo copy --quiet "oci-archive:$archive" "docker://$reference"
done
# Last, so that a chart never names an image that isn't there.
step "Pushing oci://$registry/charts/cultivar:$version"
helm push "$chart" "oci://$registry/charts" >&2
