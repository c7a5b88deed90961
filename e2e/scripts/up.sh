#!/usr/bin/env bash
# Brings the local cluster to the state of the working tree, doing only what is missing.
. "$(dirname "$0")/../cluster/env.sh"
one_at_a_time images
cd "$ROOT"
names=(pause busybox cultivar-{agent,operator,trainer})

e2e/scripts/install.sh debian tools libtorch
e2e/scripts/build.sh "${names[@]}"
e2e/cluster/start.sh
e2e/cluster/load.sh "${names[@]}"

step "Installing the chart"
# The tag never changes, so the digest is what restarts the operator.
digest=$(jq --raw-output '.manifests[0].digest' "$IMAGES/cultivar-operator/index.json")
# Without history, a helm that was killed can't leave the release locked.
in_cluster kubectl delete secrets --namespace cultivar-system --selector 'owner=helm,status notin (deployed)' >/dev/null
output=$(in_cluster helm upgrade --install cultivar charts/cultivar --namespace cultivar-system --create-namespace \
  --take-ownership --force-conflicts --set-string "operator.podAnnotations.image-digest=$digest" 2>&1) || die "$output"
in_cluster kubectl wait --for=condition=Established --filename deploy/crds >/dev/null
in_cluster kubectl rollout status --namespace cultivar-system deployment/cultivar-operator --timeout 3m >/dev/null || {
  e2e/cluster/diagnose.sh >&2
  die "the operator did not become ready"
}
step "The cluster is up. Try: ./dev exec kubectl get nodes"
