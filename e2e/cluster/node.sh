#!/usr/bin/env bash
# node.sh N: one node, in the network, mount and UTS namespaces that control-plane.sh made for it.
. "$(dirname "$0")/env.sh"
((PPID == 1)) || die "control-plane.sh runs this in namespaces of its own"
n=$1
dir=$STATE/node$n

daemon() { "$@" >"$STATE/log/node$n-$1" 2>&1 & }

mkdir -p "$dir"/{cni,cni-state,kubelet,log,sysctl} /var/lib/{cni,kubelet}
hostname "node$n"
mount -t tmpfs tmpfs /run
mount --bind "$dir/log" /var/log
mount --bind "$dir/kubelet" /var/lib/kubelet
mount --bind "$dir/cni-state" /var/lib/cni
# The kubelet insists on these host-wide settings, so it gets private stand-ins.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  key=${setting%=*}
  echo "${setting#*=}" >"$dir/sysctl/${key##*/}"
  mount --bind "$dir/sysctl/${key##*/}" "/proc/sys/$key"
done
mount --make-rshared /

ip link set lo up
ip addr add "10.77.0.1$n/24" dev eth0
ip link set eth0 up
ip route add default via "$BRIDGE"
for peer in "${NODES[@]}"; do
  ((peer == n)) || ip route add "10.244.$peer.0/24" via "10.77.0.1$peer"
done

cat >"$dir/cni/pods.conflist" <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.$n.0/24"}}]}
END
cat >"$dir/containerd.toml" <<END
version = 2
root = "$dir/containerd"
[grpc]
address = "$dir/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "$dir/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:dev"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni" }
registry = { config_path = "$STATE/registries" }
END
cat >"$dir/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$dir/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
volumePluginDir: $dir/flex
clusterDNS: [$BRIDGE]
clusterDomain: cluster.local
resolvConf: ""
END

daemon containerd --config "$dir/containerd.toml"
retry node_ctr "$n" version
daemon kubelet --config="$dir/kubelet.yaml" --kubeconfig="$KUBECONFIG" --node-ip="10.77.0.1$n"
# Unless the host has loaded br_netfilter, a reply from a pod on the same bridge would go round the address translation.
daemon kube-proxy --kubeconfig="$KUBECONFIG" --cluster-cidr=10.244.0.0/16 --masquerade-all --oom-score-adj=0 \
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
wait -n
