#!/usr/bin/env bash
# Starts an empty cluster with MinIO and the claim `checkpoints`, unless one is running.
. "$(dirname "$0")/env.sh"

# certificate NAME OPTION...
certificate() {
  local output
  output=$(openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj "/CN=$1" \
    -keyout "$STATE/pki/$1.key" -out "$STATE/pki/$1.crt" "${@:2}" 2>&1) || die "$output"
}

write_credentials() {
  local pki=$STATE/pki token
  # Two, because rustls refuses a server whose certificate is its own authority.
  certificate ca
  certificate server -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext basicConstraints=critical,CA:FALSE \
    -addext "subjectAltName=IP:$BRIDGE,IP:10.96.0.1,DNS:kubernetes.default.svc"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$pki/tokens.csv"
  kubectl config set-cluster cultivar --server="https://$BRIDGE:6443" --certificate-authority="$pki/ca.crt"
  kubectl config set-credentials admin --token="$token"
  kubectl config set-context cultivar --cluster=cultivar --user=admin
  kubectl config use-context cultivar
} >/dev/null

# Like retry, but does not wait out the deadline for a cluster that has ended.
await() {
  retry succeeds_or_ended "$@"
  init_pid >/dev/null || die "the cluster ended while starting: $(tail -n 5 "$STATE/log/init") (logs are in $STATE/log)"
}

succeeds_or_ended() { "$@" || { [[ -s $STATE/log/init ]] && ! init_pid; }; }

# A node keeps its not-ready taint for a moment after it is Ready.
is_schedulable() {
  in_cluster kubectl get "node/$1" --output json |
    jq --exit-status '(.spec.taints | not) and any(.status.conditions[]; .type == "Ready" and .status == "True")'
}

add_storage() {
  # Pods write here under any user id.
  install -d -m 777 "$STATE/volumes/checkpoints"
  sed "s|@STATE@|$STATE|; s|@BRIDGE@|$BRIDGE|; s|@MINIO_USER@|$MINIO_USER|; s|@MINIO_PASSWORD@|$MINIO_PASSWORD|" \
    "$ROOT/e2e/cluster/storage.yaml" | in_cluster kubectl apply --filename - >/dev/null
  await in_cluster rclone mkdir minio:checkpoints
  # Until then, a pod that mounts it is unschedulable and its Experiment is Stuck.
  await in_cluster kubectl wait --for='jsonpath={.status.phase}=Bound' pvc/checkpoints --timeout=0
}

if init_pid >/dev/null && [[ -e $STATE/started ]]; then
  [[ $(<"$STATE/started") == "${CULTIVAR_KUBERNETES:-}" ]] ||
    die "the cluster was started with CULTIVAR_KUBERNETES='$(<"$STATE/started")'; set that, or run ./dev down"
  exit
fi

# containerd refuses a longer one.
socket=$STATE/node1/containerd.sock.ttrpc
((${#socket} <= 104)) || die "$socket is too long for a socket: set XDG_CACHE_HOME to a shorter path"
[[ -z ${CULTIVAR_KUBERNETES:-} ]] || "$ROOT/e2e/scripts/install.sh" kubernetes
if [[ -e $STATE/stores-kept ]]; then rm "$STATE/stores-kept"; else "$ROOT/e2e/cluster/down.sh"; fi
step "Starting a cluster of ${#NODES[@]} nodes"
install -d -m 700 "$STATE" "$STATE"/{log,pki,volumes}
write_credentials
as_root env -u LD_LIBRARY_PATH HOME="$STATE" NO_PROXY='*' \
  setsid --fork unshare --net --mount --pid --fork --kill-child \
  "$ROOT/e2e/cluster/control-plane.sh" "$STATE" >"$STATE/log/init" 2>&1 </dev/null 9>&-
for n in "${NODES[@]}"; do await is_schedulable "node$n"; done
await in_cluster kubectl get serviceaccount default
add_storage
echo "${CULTIVAR_KUBERNETES:-}" >"$STATE/started"
