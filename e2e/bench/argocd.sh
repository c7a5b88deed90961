#!/usr/bin/env bash
# Brings Experiments into each state on the cluster, and asks Argo CD's own CLI for their health.
. "$(dirname "$0")/../cluster/env.sh"
namespace=argocd-$$
work=$(mktemp -d)

kube() { in_cluster kubectl --namespace "$namespace" "$@"; }

clean_up() {
  set +e
  in_cluster kubectl delete namespace "$namespace" --ignore-not-found --wait=false >/dev/null
  rm -rf "$work"
}

# create NAME SCRIPT [FILTER]: jq's FILTER edits the spec. Prints the object as it is before the operator has seen it.
create() {
  jq --null-input --arg name "$1" --arg script "$2" '{
    apiVersion: "cultivar.dev/v1alpha1", kind: "Experiment", metadata: {$name},
    spec: ({workers: {template: {spec: {containers: [
      {name: "trainer", image: "localhost/busybox:dev", imagePullPolicy: "Never", command: ["sh", "-c", $script]}
    ]}}}} | '"${3:-.}"')}' | kube create --filename - --output json
}

# expect HEALTH MESSAGE: of the object on stdin.
expect() {
  cat >object.json
  local answer
  answer=$("$CACHE/argocd/bin/argocd" admin settings resource-overrides health object.json \
    --argocd-cm-path "$ROOT/deploy/argocd/health.yaml" --loglevel error)
  [[ $answer == *"STATUS: $1"$'\n'"MESSAGE: "*"$2"* ]] || die "expected $1, with '$2', and got: $answer"
  printf '%-14s %-12s %s\n' "$(jq --raw-output .metadata.name object.json)" "$1" "${answer#*MESSAGE: }"
}

# reach NAME STATE: prints the Experiment once it has that phase, or a condition with that reason.
reach() {
  retry is_in "$@"
  cat reached.json
}

is_in() {
  kube get "cexp/$1" --output json >reached.json &&
    jq --exit-status --arg state "$2" 'any(.status | .phase, .conditions[]?.reason; . == $state)' reached.json
}

trap clean_up EXIT
"$ROOT/e2e/scripts/install.sh" argocd
"$ROOT/e2e/scripts/up.sh"
cd "$work" || exit
kube create namespace "$namespace" >/dev/null

report='cultivar-agent report score=1' pod=.workers.template.spec
create succeeds "$report" | expect Progressing "waiting for the operator"
{
  create runs "while $report; do sleep 1; done"
  create fails "exit 1" '.failures.retries = 0'
  create queued "$report" "$pod.schedulingGates = [{name: \"example.com/queue\"}]"
  create finds-no-node "$report" "$pod.nodeSelector.pool = \"none\""
  create has-no-image "$report" "$pod.containers[0].image = \"localhost/none\""
} >/dev/null

reach queued Pending | expect Progressing "waiting for worker pods"
reach finds-no-node Unschedulable | expect Progressing "can't be scheduled"
reach has-no-image ImagePull | expect Degraded "can't get the image"
reach runs Running | expect Progressing "0 of 1 trial finished"
reach succeeds Succeeded | expect Healthy "1 of 1 trial finished"
reach fails Failed | expect Degraded "every trial failed"
kube patch cexp/runs --type merge --patch '{"spec": {"suspend": true}}' >/dev/null
reach runs Suspended | expect Suspended "suspended with"
# Its status is still that of the old spec.
kube patch cexp/succeeds --type merge --patch '{"spec": {"search": {"samples": 2}}}' --output json |
  expect Progressing "waiting for the operator"
