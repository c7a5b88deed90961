#!/usr/bin/env bash
# The oldest API server that the chart allows must take the chart and the examples. Older ones know less CEL, and
# estimate a rule's cost more harshly. This starts etcd and that server alone, in namespaces of their own.
export CULTIVAR_KUBERNETES=1.29.4
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit

if (($$ != 1)); then
  e2e/scripts/install.sh debian cluster tools kubernetes
  work=$(mktemp -d)
  trap 'as_root rm -rf "$work"' EXIT
  as_root env HOME="$work" NO_PROXY='*' unshare --net --pid --fork --kill-child e2e/tests/oldest-api.sh
  exit
fi

cd "$HOME" || exit
ip link set lo up
openssl genrsa -out accounts.key 2048 2>/dev/null
echo token,admin,admin,system:masters >tokens.csv
etcd --data-dir etcd >etcd.log 2>&1 &
kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$BRIDGE" --cert-dir=. \
  --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16 \
  --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.key \
  --service-account-signing-key-file=accounts.key >apiserver.log 2>&1 &

export KUBECONFIG=$HOME/kubeconfig KUBECACHEDIR=$HOME/cache
unset "${!HELM_KUBE@}" HELM_NAMESPACE
{
  kubectl config set-cluster oldest --server=https://127.0.0.1:6443 --insecure-skip-tls-verify
  kubectl config set-credentials admin --token=token
  kubectl config set-context oldest --cluster=oldest --user=admin
  kubectl config use-context oldest
  retry kubectl get --raw /readyz
  helm install cultivar "$ROOT/charts/cultivar" --namespace cultivar-system --create-namespace
  kubectl wait --for=condition=Established --filename "$ROOT/deploy/crds"
  kubectl apply --dry-run=server --filename "$ROOT/examples"
} >/dev/null
step "Kubernetes $(kubectl get --raw /version | jq --raw-output .gitVersion) takes the chart and the examples"
