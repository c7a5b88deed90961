#!/usr/bin/env bash
# install.sh [--built-plugin]: installs Cultivar as docs/install.md says, runs a PBT Experiment, and downloads its best.
#
# The chart is packaged, the images come from a registry with TLS and a password, and the plugin is compiled by
# `cargo install --git` from the last commit. That takes minutes, so --built-plugin takes the one of ./dev up instead.
# Afterwards the cluster has its usual release again.
. "$(dirname "$0")/../cluster/env.sh"
[[ $* == @(|--built-plugin) ]] || die "the only option is --built-plugin"
registry=$BRIDGE:5000 user=tester password=local-only
work=$(mktemp -d)
namespace=install-$$

kube() { in_cluster kubectl --namespace "$namespace" "$@"; }

clean_up() {
  set +e
  in_cluster kubectl delete {namespace,pv}/"$namespace" --ignore-not-found --wait=false >/dev/null
  [[ -z ${replaced:-} ]] || "$ROOT/e2e/cluster/deploy.sh"
  in_cluster kubectl delete secret registry --namespace cultivar-system --ignore-not-found >/dev/null
  [[ ! -s $work/registry.pid ]] || kill "$(<"$work/registry.pid")"
  as_root rm -rf "$work" "$STATE/registries/$registry" "$STATE/volumes/$namespace"
}

start_registry() {
  step "Starting a registry at $registry, on the cluster's own network"
  perl -e 'print "$ARGV[0]:", crypt($ARGV[1], q($2b$05$) . "." x 22), "\n"' "$user" "$password" >htpasswd
  cat >registry.yaml <<END
version: 0.1
storage: {filesystem: {rootdirectory: $work/images}}
http: {addr: "$registry", tls: {certificate: $STATE/pki/server.crt, key: $STATE/pki/server.key}}
auth: {htpasswd: {realm: local, path: $work/htpasswd}}
END
  # shellcheck disable=SC2016 # The inner shell's id becomes the registry's.
  in_cluster sh -c 'echo $$ >registry.pid && exec "$0" serve registry.yaml' "$CACHE/registry/usr/bin/docker-registry" \
    >registry.log 2>&1 &
  mkdir -p "$STATE/registries/$registry"
  cp "$STATE/pki/ca.crt" "$STATE/registries/$registry"
  retry in_cluster skopeo login --authfile auth.json --cert-dir "$STATE/registries/$registry" \
    --username "$user" --password "$password" "$registry"
}

push_images() {
  step "Pushing the images"
  local archive
  for archive in $("$ROOT/e2e/scripts/archive.sh" cultivar-{agent,operator} 2>/dev/null); do
    in_cluster skopeo copy --quiet --authfile auth.json --dest-cert-dir "$STATE/registries/$registry" \
      "oci-archive:$archive" "docker://$registry/ml/$(basename "$archive" .tar):$version"
  done
}

add_pull_secret() {
  in_cluster kubectl create secret docker-registry registry --namespace "$1" \
    --docker-server "$registry" --docker-username "$user" --docker-password "$password"
}

install_chart() {
  step "Installing cultivar-$version.tgz"
  helm package "$ROOT/charts/cultivar" >/dev/null 2>&1 || die "helm could not package the chart"
  replaced=1
  in_cluster helm uninstall cultivar --namespace cultivar-system >/dev/null
  add_pull_secret cultivar-system
  # Always, or a node that has pulled before would not need the password.
  in_cluster helm install cultivar "cultivar-$version.tgz" --namespace cultivar-system --wait \
    --set "image.registry=$registry/ml,image.tag=$version,image.pullSecrets={registry},image.pullPolicy=Always"
}

install_plugin() {
  step "Compiling the plugin from git"
  cargo install --locked --git "file://$ROOT" --root "$work" kubectl-cultivar
  plugin_folder=$work/bin
}

is_refused_its_image() { [[ $(kube get cexp/toy-pbt --output 'jsonpath={.status}') == *"can't get the image $registry"* ]]; }

run_experiment() {
  kube create namespace "$namespace"
  install -d -m 777 "$STATE/volumes/$namespace"
  kube apply --filename - <<END
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "$namespace"}, "spec": {
  "accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "$STATE/volumes/$namespace"}}}
{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "checkpoints"}, "spec": {
  "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": "$namespace"}}
END
  step "Without the pull secret, the Experiment must say what it lacks"
  kube apply --filename - <"$ROOT/examples/toy-pbt.yaml"
  retry is_refused_its_image
  step "With it, the Experiment must run"
  add_pull_secret "$namespace"
  kube wait cexp/toy-pbt --for condition=Complete --timeout 10m
}

download_best() {
  in_cluster env "PATH=$plugin_folder:$TOOLS/bin" kubectl cultivar best toy-pbt --namespace "$namespace" --download best
  local folder weights
  folder=$(kube get cexp/toy-pbt --output 'jsonpath={.status.best.checkpoint}')
  weights=$(find best -name weights)
  as_root cmp "$weights" "$STATE/volumes/$namespace/$folder/rank_0/weights"
  # No trial passes 0.39 unless it is cloned.
  awk '{exit !($3 > 1.1)}' "$weights" || die "the best checkpoint is no clone's: $(<"$weights")"
}

trap clean_up EXIT
"$ROOT/e2e/scripts/install.sh" registry
"$ROOT/e2e/scripts/up.sh"
cd "$work" || exit
version=$(awk '$1 == "version:" {print $2}' "$ROOT/charts/cultivar/Chart.yaml")
plugin_folder=$PLUGINS
(($#)) || install_plugin
start=$SECONDS
start_registry
push_images
install_chart
run_experiment
download_best
step "From an empty registry to the best checkpoint in $((SECONDS - start)) s"
