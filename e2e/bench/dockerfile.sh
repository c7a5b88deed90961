#!/usr/bin/env bash
# dockerfile.sh [STEP...]: builds images/Dockerfile with buildah and no registry, and runs Experiments on the result.
#
# A STEP is one of the Dockerfile's targets, `compare`, which needs ./dev images to have run, or `run`, which needs the cluster.
# With none, it does all but the CUDA targets. Afterwards the cluster has its usual release again.
. "$(dirname "$0")/../cluster/env.sh"
shopt -s extglob
cd "$ROOT" || exit
place=$CACHE/buildah prefix=localhost/dockerfile
export CULTIVAR_PROFILE=${CULTIVAR_PROFILE:-dev}

kube() { in_cluster kubectl "$@"; }

# With a store of its own. TMPDIR holds the cache mounts.
buildah() { as_root env "TMPDIR=$place/tmp" buildah --root "$place/store" --runroot "$place/run" --storage-driver overlay "$@"; }

# Stands in for the official Rust image: Debian, with this machine's toolchain and the authorities that it trusts.
make_builder() {
  ! buildah inspect --type image "$prefix/builder" &>/dev/null || return 0
  step "Making a builder image"
  local container root sysroot
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  as_root mmdebstrap --quiet --variant apt --include ca-certificates bookworm "$root"
  sysroot=$(rustc --print sysroot)
  as_root cp --archive "$sysroot"/{bin,lib} "$root/usr/local"
  as_root cp --recursive /usr/local/share/ca-certificates "$root/usr/local/share"
  as_root chroot "$root" update-ca-certificates >/dev/null
  buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env CARGO_HOME=/usr/local/cargo "$container"
  buildah commit --quiet --rm "$container" "$prefix/builder" >/dev/null
}

# On the host's network, because one of buildah's own would change the host's firewall.
build() {
  make_builder
  local start=$SECONDS
  buildah build --file images/Dockerfile --layers --network host --pull-never --target "$1" --tag "$prefix/cultivar-$1:dev" \
    --build-arg "BUILDER=$prefix/builder" --build-arg "PROFILE=$CULTIVAR_PROFILE" --build-context own-crate=templates/trainer .
  step "Built $1 in $((SECONDS - start)) s"
}

# Writes the target's image as an OCI layout.
export_image() {
  as_root rm -rf "$place/layout"
  buildah push --quiet "$prefix/cultivar-$1:dev" "oci:$place/layout:$prefix/cultivar-$1:dev"
  as_root chmod -R a+rX "$place/layout"
}

# blobs LAYOUT FILTER: the paths of the blobs that FILTER finds in the image's manifest.
blobs() {
  local manifest
  manifest=$(jq --raw-output '.manifests[0].digest | ltrimstr("sha256:")' "$1/index.json")
  jq --raw-output --arg blobs "$1/blobs/sha256/" "$2"' | $blobs + (.digest | ltrimstr("sha256:"))' "$1/blobs/sha256/$manifest"
}

# A layout's settings, and its files with their modes.
describe() {
  jq --sort-keys '{architecture, os} + (.config | {Entrypoint, Env, User})' "$(blobs "$1" .config)"
  blobs "$1" '.layers[]' | xargs --delimiter '\n' --max-args 1 tar --list --verbose --file |
    awk '{sub(/^\.\//, "", $6)} $6 {print $6, $1}' | sort --unique
}

compare() {
  local target
  for target in operator agent trainer trainer-cuda; do
    [[ $target != *-cuda ]] || buildah inspect --type image "$prefix/cultivar-$target:dev" &>/dev/null || continue
    [[ -d $IMAGES/cultivar-$target ]] || die "there is no packed $target to compare with: run ./dev images"
    export_image "$target"
    describe "$place/layout" >"$place/built.txt"
    describe "$IMAGES/cultivar-$target" >"$place/packed.txt"
    diff "$place"/{built,packed}.txt || die "the Dockerfile's $target (<) differs from the packed one (>)"
    step "$target has the packed image's files and settings. Its layers, compressed, in MB: $(
      blobs "$place/layout" '.layers[]' | xargs --delimiter '\n' stat --format %s | awk '{printf "%.0f ", $1 / 1e6}')"
  done
}

restore_cluster() {
  set +e
  kube delete cexp dockerfile-{pbt,own} --ignore-not-found --cascade foreground >/dev/null
  as_root rm -rf "$STATE"/volumes/checkpoints/default/dockerfile-{pbt,own}
  e2e/cluster/deploy.sh
  local node
  for node in "${NODES[@]}"; do node_ctr "$node" images remove "$prefix"/cultivar-{operator,agent,trainer,own-trainer}:dev >/dev/null; done
}

# tune NAME FILE TARGET ACCURACY: runs FILE's Experiment on the target's image, and expects a clone and that accuracy.
tune() {
  local start=$SECONDS status
  kube create --dry-run=client --filename "$2" --output json | jq --arg name "$1" --arg image "$prefix/cultivar-$3:dev" \
    '.metadata.name = $name | .spec.workers.template.spec.containers[0].image = $image' | kube create --filename -
  retry has_our_agent "$1"
  kube wait "cexp/$1" --for condition=Complete --timeout 10m || die "$(kube describe "cexp/$1")"
  status=$(kube get "cexp/$1" --output 'jsonpath={.status}')
  jq --exit-status ".phase == \"Succeeded\" and .best.value >= $4" <<<"$status" >/dev/null || die "$1 fell short of $4: $status"
  kube get ctrial --selector "cultivar.dev/experiment=$1" --output json | jq --exit-status 'any(.items[]; .status.clones > 0)' >/dev/null ||
    die "no trial of $1 was cloned"
  step "$1 reached an accuracy of $(jq .best.value <<<"$status") in $((SECONDS - start)) s"
}

has_our_agent() {
  [[ $(kube get pods --selector "cultivar.dev/experiment=$1" --output 'jsonpath={..image}') == *"$prefix/cultivar-agent:dev"* ]]
}

run() {
  local target node
  trap restore_cluster EXIT
  for target in operator agent trainer own-trainer; do
    step "Loading $target"
    export_image "$target"
    for node in "${NODES[@]}"; do tar --create --directory "$place/layout" oci-layout index.json blobs | node_ctr "$node" images import - >/dev/null; done
  done
  in_cluster helm upgrade cultivar charts/cultivar --namespace cultivar-system --force-conflicts --wait \
    --set "operator.replicas=1,image.registry=$prefix" >/dev/null
  tune dockerfile-pbt examples/fashion-pbt.yaml trainer 0.88
  tune dockerfile-own templates/trainer/experiment.yaml own-trainer 0.8
}

e2e/scripts/install.sh debian buildah
mkdir -p "$place/tmp"
if ((!$#)); then
  e2e/scripts/up.sh
  set -- operator agent trainer own-trainer compare run
fi
for name; do
  case $name in
    operator | agent | ?(own-)trainer?(-cuda)) build "$name" ;;
    compare | run) "$name" ;;
    *) die "there is no step called '$name': name a target of images/Dockerfile, compare or run" ;;
  esac
done
