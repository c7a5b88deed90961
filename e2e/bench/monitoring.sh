#!/usr/bin/env bash
# Has a real Prometheus scrape the operator during an Experiment, and asks it every query of the dashboard and the alerts.
. "$(dirname "$0")/../cluster/env.sh"
namespace=monitoring-$$ job=cultivar-system/cultivar-operator address=127.0.0.1:9090
work=$(mktemp -d)
PATH=$CACHE/prometheus/usr/bin:$PATH

clean_up() {
  set +e
  in_cluster kubectl delete namespace "$namespace" --ignore-not-found --wait=false >/dev/null
  [[ ! -s $work/prometheus.pid ]] || kill "$(<"$work/prometheus.pid")"
  rm -rf "$work"
}

# spec_of KIND: as the chart renders it.
spec_of() {
  helm template cultivar "$ROOT/charts/cultivar" --namespace cultivar-system --show-only templates/monitoring.yaml \
    --set monitoring.podMonitor=true,monitoring.rules=true |
    kubectl patch --local --filename - --type merge --patch '{}' --output json | jq "select(.kind == \"$1\").spec"
}

# What the Prometheus operator would make of the PodMonitor.
targets() {
  local monitor selector
  monitor=$(spec_of PodMonitor)
  selector=$(jq --raw-output '.selector.matchLabels | to_entries | map("\(.key)=\(.value)") | join(",")' <<<"$monitor")
  in_cluster kubectl get pods --namespace cultivar-system --selector "$selector" --output json |
    jq --compact-output --argjson monitor "$monitor" '[.items[] | .status.podIP as $ip | .spec.containers[].ports[]
      | select(.name == $monitor.podMetricsEndpoints[0].port) | "\($ip):\(.containerPort)"]'
}

ask() { in_cluster promtool query instant "http://$address" "$1"; }

has_answer() {
  local answer
  answer=$(ask "$1") && [[ $answer && $answer != *NaN* ]]
}

trap clean_up EXIT
"$ROOT/e2e/scripts/install.sh" prometheus
"$ROOT/e2e/scripts/up.sh"
cd "$work" || exit

spec_of PrometheusRule >rules.json
cat >prometheus.yaml <<END
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.json]
scrape_configs: [{job_name: $job, static_configs: [{targets: $(targets)}]}]
END
# shellcheck disable=SC2016 # The inner shell's id becomes the server's.
in_cluster sh -c 'echo $$ >prometheus.pid && exec "$@"' sh prometheus --config.file prometheus.yaml \
  --storage.tsdb.path data --web.listen-address "$address" >prometheus.log 2>&1 &
retry has_answer 'cultivar_leader == 1'

in_cluster kubectl create namespace "$namespace"
in_cluster kubectl create --namespace "$namespace" --filename - <<'END'
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: watched}
spec:
  workers:
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/busybox:dev
          command: [sh, -c, 'while cultivar-agent report score=1; do sleep 1; done']
END
retry has_answer 'cultivar_trials{phase="Running"} > 0 and on () cultivar_agents > 0'

step "promtool check metrics"
for target in $(targets | jq --raw-output '.[]'); do
  # promtool reads only the older format, in which a counter's HELP and TYPE have the _total that OpenMetrics leaves out.
  in_cluster rclone copyurl --stdout "http://$target/metrics" |
    sed --regexp-extended '/^# HELP/ {N; / counter$/ s/(# (HELP|TYPE) \w+)/\1_total/g}' | promtool check metrics
done

step "The dashboard's queries"
queries=$(jq --raw-output --arg job "$job" '.panels[].targets[].expr | gsub("\\$job"; $job) | gsub("\\$__rate_interval"; "1m")' \
  "$ROOT/charts/cultivar/monitoring/dashboard.json")
while read -r query; do
  retry has_answer "$query"
  printf '%s\n%s\n' "$query" "$(ask "$query" | sed 's/^/    /')"
done <<<"$queries"

step "The alerts"
for metric in $(jq --raw-output '.groups[].rules[].expr | scan("cultivar_\\w+")' rules.json); do
  has_answer "$metric{job=\"$job\"}" || die "an alert reads $metric, which the operator doesn't have"
done
! has_answer 'ALERTS{alertname="CultivarHasNoLeader"}' || die "an alert misses the leader"
in_cluster rclone copyurl --stdout "http://$address/api/v1/rules" |
  jq --exit-status '[.data.groups[].rules[].health] | length > 0 and all(. == "ok")' >/dev/null || die "an alert can't be evaluated"
step "Prometheus takes the metrics, and answers every query"
