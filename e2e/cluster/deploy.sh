#!/usr/bin/env bash
# Installs or upgrades the chart, and waits for the operator.
. "$(dirname "$0")/env.sh"
cd "$ROOT" || exit

step "Installing the chart"
# With one replica, so that its log is the leader's and a test can take the operator away.
# The tag never changes, so the digest is what restarts the operator.
digest=$(jq --raw-output '.manifests[0].digest' "$IMAGES/cultivar-operator/index.json")
# A helm that was killed leaves a pending revision, which locks the release.
in_cluster kubectl delete secrets --namespace cultivar-system --selector 'owner=helm,status notin (deployed)' >/dev/null
output=$(in_cluster helm upgrade --install cultivar charts/cultivar --namespace cultivar-system --create-namespace \
  --take-ownership --force-conflicts --set operator.replicas=1 \
  --set-string "operator.podAnnotations.image-digest=$digest" 2>&1) || die "$output"
in_cluster kubectl wait --for=condition=Established --filename deploy/crds >/dev/null
in_cluster kubectl rollout status --namespace cultivar-system deployment/cultivar-operator --timeout 2m >/dev/null || {
  e2e/cluster/diagnose.sh >&2
  die "the operator did not become ready"
}
