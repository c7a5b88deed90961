#!/usr/bin/env bash
# Brings the local cluster to the state of the working tree, doing only what is missing.
. "$(dirname "$0")/../cluster/env.sh"
one_at_a_time images
cd "$ROOT" || exit

! reason=$(why_no_cluster) || die "$reason"
e2e/scripts/install.sh debian cluster tools libtorch
e2e/scripts/build.sh images
e2e/cluster/start.sh
e2e/cluster/load.sh pause busybox cultivar-{agent,operator,trainer}
e2e/cluster/deploy.sh
e2e/scripts/build.sh plugin
step "The cluster is up. Try: ./dev exec kubectl get nodes"
