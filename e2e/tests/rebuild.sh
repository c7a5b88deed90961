#!/usr/bin/env bash
# Takes the whole cluster away under two Experiments, builds another around the same stores, and applies the same YAML.
#
# A script, because the Rust tests run inside the cluster's network. It leaves the new cluster up.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
run=rebuild-$EPOCHSECONDS
gates=$STATE/volumes/$run
# The first is told that its pods will go, and saves only then and at the end. The second has no warning.
warned=$run-warned surprised=$run-surprised

kube() { in_cluster kubectl "$@"; }

# experiment NAME CHECKPOINTS STORAGE: of three trials, one finishes, one is held in its fourth iteration, one waits.
experiment() {
  cat <<END
---
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: $1}
spec:
  parameters: [{name: lr, float: {min: 0, max: 1}}]
  search: {samples: 3}
  parallelism: 1
  stop: {iterations: 5}
  checkpoints: $2
  failures: {retries: 0}
  storage: $3
  workers:
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/busybox:dev
          command: [sh, /gates/train.sh]
          volumeMounts: [{name: gates, mountPath: /gates}]
        volumes: [{name: gates, hostPath: {path: "$gates"}}]
END
}

apply() {
  {
    experiment "$warned" '{every: 0}' '{pvc: {claimName: checkpoints}}'
    experiment "$surprised" '{every: 2}' \
      '{s3: {bucket: checkpoints, endpoint: "http://minio.default.svc:9000", secretName: minio}}'
  } | kube apply --filename - >/dev/null
}

# stored EXPERIMENT FILE
stored() {
  if [[ $1 == "$warned" ]]; then
    as_root cat "$STATE/volumes/checkpoints/default/$1/$2"
  else
    in_cluster rclone cat "minio:checkpoints/default/$1/$2"
  fi
}

# expect WHAT ACTUAL PATTERN
expect() {
  # shellcheck disable=SC2053
  [[ $2 == $3 ]] || die "$1: expected '$3' and found '$2'"
}

noted() { paste --serial --delimiters ' ' "$gates/$1.notes"; }
parameters() { kube get ctrial "$1"-{0,1} --output 'jsonpath={.items[*].spec.parameters}'; }
has_committed() { [[ $(kube get "ctrial/$1" --output 'jsonpath={.status.checkpoint}') ]]; }

# It has ended, or is stuck for any reason but its predecessor's heartbeat.
has_come_to_rest() {
  kube get "cexp/$1" --output json |
    jq --exit-status 'any(.status.conditions[]?; .type != "Reconciling" and .reason != "FolderInUse")'
}

step "Starting two Experiments"
install -d -m 777 "$gates"
cat e2e/src/prelude.sh e2e/tests/cluster/resilience/steps.sh - >"$gates/train.sh" <<'END'
while next; do
  [ "$index" != 1 ] || hold 4
  step
done
END
apply
for name in "$warned" "$surprised"; do retry test -e "$gates/$name-1-0-at-4.reached"; done
retry has_committed "$surprised-1"
drawn=$(parameters "$warned" && parameters "$surprised")

step "Losing the operator, then one Experiment's pods, then everything"
kube scale --namespace cultivar-system deployment/cultivar-operator --replicas 0 >/dev/null
kube wait --namespace cultivar-system --for delete pods --all --timeout 5m >/dev/null
kube delete pods --selector "cultivar.dev/experiment=$warned" >/dev/null
e2e/cluster/down.sh --keep-stores

e2e/cluster/start.sh
e2e/cluster/load.sh pause busybox cultivar-{agent,operator}
e2e/cluster/deploy.sh
touch "$gates/$surprised-1-at-4.open"
apply
# Meanwhile the Experiments wait for their predecessors' heartbeats to expire.
e2e/cluster/load.sh cultivar-trainer
for name in "$warned" "$surprised"; do
  retry has_come_to_rest "$name"
  expect "$name" "$(kube get "cexp/$name" --output 'jsonpath={.status.phase}: {.status.message}')" 'Succeeded: 3 of 3 *'
done

step "Checking what they did"
expect "parameters" "$(parameters "$warned" && parameters "$surprised")" "$drawn"
for name in "$warned" "$surprised"; do
  expect "trials of $name" "$(kube get "cexp/$name" --output 'jsonpath={.status.trials.succeeded}')" 3
  expect "starts of the finished $name-0" "$(noted "started-$name-0-0")" 0
  for trial in "$name"-{0,1,2}; do
    rows=$(stored "$name" "$trial/result.json" | jq --join-output '"\(.training_iteration):\(.steps) "')
    expect "result.json of $trial" "$rows" '1:1 2:2 3:3 4:4 5:5 '
    expect "rows in progress.csv of $trial" "$(stored "$name" "$trial/progress.csv" | tail --lines +2 | wc --lines)" 5
  done
done
warnings() {
  kube get events --field-selector "involvedObject.name=$1,type=Warning" --output 'jsonpath={.items[*].message}'
}
expect "iterations trained with warning" "$(noted "trained-$warned-1-0")" '1 2 3 4 5'
expect "Events of $warned" "$(warnings "$warned-1")" ''
expect "iterations trained without warning" "$(noted "trained-$surprised-1-0")" '1 2 3 3 4 5'
expect "Events of $surprised" "$(warnings "$surprised-1")" '*its pods were lost without a save*'

kube delete cexp "$warned" "$surprised" >/dev/null
as_root rm -rf "$gates" "$STATE/volumes/checkpoints/default/$warned"
in_cluster rclone delete "minio:checkpoints/default/$surprised"
