#!/usr/bin/env bash
# install.sh [--built-plugin] [FOLDER]: writes a release, installs each part as its user would, and runs a PBT Experiment.
#
# The images and the chart come from a registry with TLS and a password. The plugin is also compiled by `cargo install --git`
# from the last commit, which takes minutes; --built-plugin leaves that out. FOLDER is a release that is written already,
# for 10.77.0.1:5000/ml, to try on the cluster as it is. Afterwards the cluster has its usual release again.
. "$(dirname "$0")/../cluster/env.sh"
built_plugin=''
[[ ${1:-} != --built-plugin ]] || { built_plugin=yes && shift; }
[[ $# == 0 || ($# == 1 && -d $1) ]] || die "usage: ./dev bench install [--built-plugin] [FOLDER]"
registry=$BRIDGE:5000 user=tester password=local-only
work=$(mktemp -d)
namespace=install-$$
release=$(realpath "${1:-$work/release}")

kube() { in_cluster kubectl --namespace "$namespace" "$@"; }

# Not exported, because the registry would take REGISTRY_AUTH_FILE for a setting of its own.
as_client() { in_cluster env "SSL_CERT_FILE=$STATE/pki/ca.crt" {REGISTRY_AUTH_FILE,HELM_REGISTRY_CONFIG}="$work/auth.json" "$@"; }

clean_up() {
  set +e
  in_cluster kubectl delete {namespace,pv}/"$namespace" --ignore-not-found --wait=false >/dev/null
  [[ -z ${applied:-} ]] || delete_manifests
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
  retry as_client skopeo login --username "$user" --password "$password" "$registry"
}

check_files() {
  step "Checking the sums, the bills of materials, the plugin's archive and the wheels"
  (cd "$release" && sha256sum --check --quiet SHA256SUMS)
  local bill package archive
  while read -r bill package; do
    jq --exit-status --arg name "$package" 'any(.packages[]; .name == $name)' "$release/cultivar-$bill-$version.spdx.json" >/dev/null ||
      die "the bill of $bill lacks $package"
  done <<<$'crates rustls\npage echarts\noperator libc6\nagent ca-certificates\ntrainer torch'

  archive=$release/$(awk '$1 == "uri:" {sub(".*/", "", $2); print $2}' "$release/cultivar.yaml")
  echo "$(awk -F '"' '/sha256:/ {print $2}' "$release/cultivar.yaml")  $archive" | sha256sum --check --quiet
  mkdir plugin && tar --extract --file "$archive" --directory plugin
  [[ $(PATH=$work/plugin:$TOOLS/bin kubectl cultivar --version) == *" $version" ]] || die "the archive's plugin is not $version"

  python3 -m venv venv
  venv/bin/pip install --quiet --no-index --find-links "$release" "cultivar==$version" "cultivar-cli==$version"
  [[ $(venv/bin/python -c 'import cultivar; print(cultivar.__version__)') == "$version" ]] || die "the wheel is not $version"
  cmp {venv/bin,plugin}/kubectl-cultivar
}

add_pull_secret() {
  in_cluster kubectl create secret docker-registry registry --namespace "$1" \
    --docker-server "$registry" --docker-username "$user" --docker-password "$password"
}

# All but the namespace and the CRDs, which don't have this label.
delete_manifests() {
  in_cluster kubectl delete --filename "$release/install.yaml" --selector app.kubernetes.io/instance=cultivar --ignore-not-found >/dev/null
  applied=''
}

apply_manifests() {
  step "Applying install.yaml"
  replaced=1
  in_cluster helm uninstall cultivar --namespace cultivar-system --wait >/dev/null
  add_pull_secret cultivar-system
  applied=1
  # The CRDs have outlived Helm's release.
  in_cluster kubectl apply --server-side --force-conflicts --filename "$release/install.yaml"
  local operator=(in_cluster kubectl --namespace cultivar-system)
  "${operator[@]}" patch serviceaccount cultivar-operator --patch '{"imagePullSecrets": [{"name": "registry"}]}'
  "${operator[@]}" rollout restart deployment/cultivar-operator
  "${operator[@]}" rollout status deployment/cultivar-operator --timeout 3m
  delete_manifests
}

install_chart() {
  step "Installing oci://$registry/ml/charts/cultivar"
  # Always, or a node that has pulled before would not need the password.
  as_client helm install cultivar "oci://$registry/ml/charts/cultivar" --version "$version" --namespace cultivar-system --wait \
    --set 'image.pullSecrets={registry},image.pullPolicy=Always'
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
if ((!$#)); then
  "$ROOT/e2e/scripts/up.sh"
  "$ROOT/dev" release --no-cuda "$registry/ml" "$release"
fi
cd "$work" || exit
version=$(awk '$1 == "version:" {print $2}' "$ROOT/charts/cultivar/Chart.yaml")
check_files
plugin_folder=$work/plugin
[[ $built_plugin ]] || install_plugin
start=$SECONDS
start_registry
as_client "$ROOT/images/release/push.sh" "$release" "$registry/ml"
apply_manifests
install_chart
run_experiment
download_best
step "From an empty registry to the best checkpoint in $((SECONDS - start)) s"
