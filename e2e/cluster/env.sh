# Sourced by every script that touches the local cluster.
#
# The cluster is upstream Kubernetes without Docker or a registry. It lives in private network, mount and PID
# namespaces with no route out, so the host's firewall and sysctls are untouched and no process outlives its PID 1.
#
#   10.77.0.1    a bridge, with the control plane, DNS and MinIO
#   10.77.0.1N   node N: containerd, kubelet and kube-proxy; its pods are in 10.244.N.0/24
# shellcheck shell=bash disable=SC2034
. "$(dirname "${BASH_SOURCE[0]}")/../env.sh"

STATE=$CACHE/cluster
BRIDGE=10.77.0.1
NODES=(1 2)
# These guard nothing: only the cluster's own network reaches MinIO.
MINIO_USER=cultivar
MINIO_PASSWORD=cultivar-local

# Another release than that of e2e/packages/tools.txt.
[[ -z ${CULTIVAR_KUBERNETES:-} ]] || PATH=$CACHE/kubernetes-$CULTIVAR_KUBERNETES/bin:$PATH

export KUBECONFIG=$STATE/kubeconfig KUBECACHEDIR=$STATE/kubectl-cache

# Prints the host's id of the cluster's PID 1. Fails if that is gone, even when another process has its id by now.
init_pid() {
  local pid
  [[ -s $STATE/init.pid ]] && pid=$(<"$STATE/init.pid") &&
    grep -qsxzF "$STATE" "/proc/$pid/cmdline" && grep -qsz '/control-plane\.sh$' "/proc/$pid/cmdline" && echo "$pid"
}

# Says why this machine can't host the cluster, and fails if it can.
why_no_cluster() {
  local refusal
  if ! command -v dpkg-query >/dev/null; then
    echo "the cluster is made of Debian's packages, and this is not Debian"
  elif ! can_be_root; then
    echo "the cluster takes root, or sudo"
  elif ! refusal=$(as_root unshare --net --mount --pid --fork mount --types tmpfs none /tmp 2>&1); then
    echo "the cluster takes namespaces and mounts of its own, which this machine refuses ($refusal)"
  elif ! as_root sh -c 'test -w /sys/fs/cgroup/cgroup.procs || test -w /sys/fs/cgroup/pids/cgroup.procs'; then
    echo "the cluster's pods take cgroups, which are read-only here"
  else
    return 1
  fi
}

in_cluster() { "$ROOT/e2e/cluster/exec.sh" "$@"; }

node_ctr() { as_root ctr --address "$STATE/node$1/containerd.sock" --namespace k8s.io "${@:2}"; }

retry() {
  local deadline=$((SECONDS + 300)) output
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || die "gave up on '$*': $output (logs are in $STATE/log)"
    sleep 0.3
  done
}
