#!/usr/bin/env bash
# upgrade.sh [COMMIT]: starts PBT on both stores under a release, 0.1.0 by default, and upgrades to the working tree midway.
#
# It replaces the cluster. The release's agents stay through the upgrade, and train the rest.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
export CULTIVAR_PROFILE=${CULTIVAR_PROFILE:-dev}
release=$CACHE/release gates=$STATE/volumes/gates iterations=12

kube() { in_cluster kubectl "$@"; }

# experiment NAME STORAGE SCRIPT
experiment() {
  jq --null-input --arg name "$1" --argjson storage "$2" --arg script "$3" --arg gates "$gates" --argjson last $iterations '{
    apiVersion: "cultivar.dev/v1alpha1", kind: "Experiment", metadata: {name: $name},
    spec: {
      objective: {metric: "steps", mode: "Maximize"}, parameters: [{name: "gain", int: {min: 1, max: 1000}}],
      search: {samples: 3, seed: 1}, scheduler: {pbt: {interval: 2}}, stop: {iterations: $last}, storage: $storage,
      failures: {retries: 0},
      workers: {template: {spec: {
        containers: [{name: "trainer", image: "localhost/busybox:dev", command: ["sh", "-euc", $script],
          volumeMounts: [{name: "gates", mountPath: "/gates"}]}],
        volumes: [{name: "gates", hostPath: {path: $gates}}]}}}}}' | kube apply --filename -
}

# The model is the list of the gains that it was trained with.
# shellcheck disable=SC2016 # It is the pods' shell that expands these.
train='cat "${CULTIVAR_RESTORE_DIR:-none}/gains" > /tmp/gains 2>/dev/null || true
  mkdir -p state
  while true; do
    [ "$(wc -l < /tmp/gains)" != 5 ] || { touch "/gates/$CULTIVAR_TRIAL"; until [ -e /gates/open ]; do sleep 0.2; done; }
    echo "$PARAM_gain" >> /tmp/gains && cp /tmp/gains state
    cultivar-agent report --checkpoint state steps="$(awk "{ s += \$1 } END { print s }" /tmp/gains)" \
      length="$(wc -l < /tmp/gains)" || exit 0
  done'

all_wait() { [[ $(find "$gates" -type f | wc -l) == 6 ]]; }
pods() { kube get pods --selector 'cultivar.dev/experiment in (claim,bucket)' --output 'jsonpath={.items[*].metadata.uid}'; }
attempts() { kube get ctrial --selector cultivar.dev/experiment=failed --output 'jsonpath={.items[*].status.run}'; }

step "Building and installing ${1:-0564946}"
rm -rf "$release" && mkdir -p "$release"
git archive "${1:-0564946}" | tar --extract --touch --directory "$release"
e2e/cluster/down.sh
env -u RUSTC_WORKSPACE_WRAPPER "$release/dev" up
as_root install -d -m 777 "$gates"
claim='{"pvc": {"claimName": "checkpoints"}}'
experiment claim "$claim" "$train"
experiment bucket '{"s3": {"bucket": "checkpoints", "endpoint": "http://minio.default.svc:9000", "secretName": "minio"}}' "$train"
experiment failed "$claim" 'exit 1'
retry all_wait
kube wait cexp/failed --for condition=Failed --timeout 5m
pods_before=$(pods) attempts_before=$(attempts)

step "Upgrading"
e2e/scripts/up.sh
[[ $(pods) == "$pods_before" ]] || die "the upgrade has replaced worker pods"
as_root touch "$gates/open"
for name in claim bucket; do
  kube wait "cexp/$name" --for condition=Complete --timeout 5m
  kube cultivar export $name --output json | jq --exit-status --argjson last $iterations '
    group_by(.trial_id) | length == 3 and all(map(.training_iteration) == [range(1; $last + 1)] and all(.length == .training_iteration))' \
    >/dev/null || die "$name doesn't have each iteration once"
  message=$(kube get "cexp/$name" --output 'jsonpath={.status.message}')
  [[ $message != *warning* ]] || die "$name: $message"
  step "$name: $message"
done
[[ $(attempts) == "$attempts_before" ]] || die "the upgrade has run failed trials again"
step "Each iteration is there once, and no failed trial was revived"
