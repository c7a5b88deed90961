#!/usr/bin/env bash
# PID 1 of the cluster's namespaces. Its argument, the state folder, only marks the process for init_pid.
. "$(dirname "$0")/env.sh"
(($$ == 1)) || die "start.sh runs this in namespaces of its own"
pki=$STATE/pki

daemon() { "$@" >"$STATE/log/$1" 2>&1 & }

# Until it is replaced, /proc is the host's and tells the id by which the host knows this process.
read -r pid _ </proc/self/stat
echo "$pid" >"$STATE/init.pid"
mount -t proc proc /proc
mount -t tmpfs tmpfs /run
ip link set lo up
ip link add lan type bridge
ip addr add "$BRIDGE/24" dev lan
ip link set lan up

daemon etcd --data-dir "$STATE/etcd" --logger zap
daemon kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$BRIDGE" \
  --tls-cert-file="$pki/server.crt" --tls-private-key-file="$pki/server.key" \
  --service-cluster-ip-range=10.96.0.0/16 --token-auth-file="$pki/tokens.csv" --authorization-mode=RBAC \
  --enable-admission-plugins=OwnerReferencesPermissionEnforcement,ExtendedResourceToleration \
  --service-account-issuer=https://kubernetes.default.svc --service-account-key-file="$pki/server.key" \
  --service-account-signing-key-file="$pki/server.key" --kubelet-preferred-address-types=InternalIP --allow-privileged
MINIO_ROOT_USER=$MINIO_USER MINIO_ROOT_PASSWORD=$MINIO_PASSWORD MINIO_UPDATE=off MINIO_BROWSER=off \
  daemon minio server --address "$BRIDGE:9000" --certs-dir "$STATE/minio/certs" "$STATE/minio/data"
retry kubectl get --raw /readyz

# A claim that is made together with its volume often binds only at the next sync, which by default is in 15 s.
daemon kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 \
  --root-ca-file="$pki/ca.crt" --service-account-private-key-file="$pki/server.key" \
  --flex-volume-plugin-dir="$STATE/flex" --pvclaimbinder-sync-period=2s
daemon kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
cat >"$STATE/Corefile" <<END
.:53 {
  bind $BRIDGE
  kubernetes cluster.local in-addr.arpa {
    kubeconfig "$KUBECONFIG" cultivar
    pods insecure
  }
}
END
daemon coredns -conf "$STATE/Corefile"

for n in "${NODES[@]}"; do
  ip netns add "node$n"
  ip link add "to-node$n" type veth peer name eth0 netns "node$n"
  ip link set "to-node$n" master lan up
  ip route add "10.244.$n.0/24" via "10.77.0.1$n"
  nsenter --net="/run/netns/node$n" unshare --mount --uts "$ROOT/e2e/cluster/node.sh" "$n" >"$STATE/log/node$n" 2>&1 &
done

# When any part ends, so does the cluster: it is whole or gone, and the next start knows which.
wait -n || die "a part of the cluster ended with status $?"
