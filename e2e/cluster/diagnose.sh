#!/usr/bin/env bash
# Prints what tells a broken cluster from a broken operator. It goes on past whatever fails.
. "$(dirname "$0")/env.sh"
set +e

step "The cluster's own logs, from $STATE/log"
(cd "$STATE/log" && tail --lines 3 -- * | cut -c -240)
step "Nodes and pods"
in_cluster kubectl get nodes,pods --all-namespaces --output wide
step "The operator"
in_cluster kubectl events --namespace cultivar-system
in_cluster kubectl logs --namespace cultivar-system deployment/cultivar-operator --tail 40 --previous 2>/dev/null
in_cluster kubectl logs --namespace cultivar-system deployment/cultivar-operator --tail 100
