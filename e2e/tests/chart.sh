#!/usr/bin/env bash
# What the chart renders, checked without a cluster.
. "$(dirname "$0")/../env.sh"
"$ROOT/e2e/scripts/install.sh" debian tools prometheus
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
export KUBECONFIG=/dev/null PATH=$CACHE/prometheus/usr/bin:$PATH

# As Flux gets it from Git.
cp --recursive --no-dereference "$ROOT/charts/cultivar" chart
find chart -type l -delete

# render FLAGS...: leaves the release's objects in objects.json.
render() {
  helm template tuning chart --namespace ml "$@" |
    kubectl patch --local --filename - --type merge --patch '{}' --output json | jq --slurp . >objects.json
}

# expect WHAT FILTER: the filter must give true. of(KIND) selects objects, and `operator` is the operator's pod.
expect() {
  jq --exit-status "def of(\$kind): .[] | select(.kind == \$kind); def operator: of(\"Deployment\").spec.template; $2" \
    objects.json >/dev/null || die "the chart must $1"
}

terms=nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
told='(operator.spec.containers[0].env | from_entries.CULTIVAR_ARCHITECTURES)'

render
expect "have both CRDs without a link" '[of("CustomResourceDefinition")] | length == 2'
expect "leave monitoring off" '[of("PodMonitor", "PrometheusRule", "ConfigMap")] == []'
expect "keep to amd64" "$told == \"amd64\" and operator.spec.affinity.$terms ==
  [{matchExpressions: [{key: \"kubernetes.io/arch\", operator: \"In\", values: [\"amd64\"]}]}]"

render --set-json 'image.architectures=[]' --set monitoring=null
expect "allow any node" "$told == \"\" and operator.spec.affinity == null"

render --set 'image.architectures={amd64,arm64}' --set operator.affinity.podAffinity.kept=true \
  --set "operator.affinity.${terms}[0].matchExpressions[0].key=pool,operator.affinity.${terms}[1].matchFields[0].key=name"
expect "add the architectures to each term of operator.affinity" "$told == \"amd64,arm64\" and (operator.spec.affinity |
  .podAffinity.kept and (.$terms | map([.[][].key])) == [[\"pool\", \"kubernetes.io/arch\"], [\"kubernetes.io/arch\", \"name\"]])"

render --set monitoring.podMonitor=true,monitoring.rules=true,monitoring.dashboard=true,monitoring.labels.release=stack
expect "label what it adds for monitoring" \
  '[of("PodMonitor", "PrometheusRule", "ConfigMap").metadata.labels.release] == ["stack", "stack", "stack"]'
expect "give Grafana a dashboard" \
  'of("ConfigMap") | .metadata.labels.grafana_dashboard == "1" and (.data["cultivar.json"] | fromjson.panels | length > 0)'
jq '.[] | select(.kind == "PrometheusRule").spec' objects.json >rules.json
cp "$ROOT/e2e/tests/alerts.yaml" .
output=$(promtool check rules --lint-fatal rules.json 2>&1 && promtool test rules alerts.yaml 2>&1) || die "$output"
