#!/usr/bin/env bash
# schedulers.sh [SEEDS]: PBT, PB2, ASHA and random search on Fashion-MNIST, at equal compute, on the local cluster.
#
# Each gets the same number of epochs. ASHA would go on, so it is suspended there, and later epochs are not counted.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
seeds=${1:-3} population=6 iterations=12
budget=$((population * iterations))
declare -A changes=(
  [random]='{}'
  [asha]='{"scheduler": {"asha": {"reductionFactor": 3}}, "search": {"samples": 1000}}'
  [pbt]='{"scheduler": {"pbt": {"interval": 2}}, "parallelism": '$population'}'
  [pb2]='{"scheduler": {"pb2": {"interval": 2}}, "parallelism": '$population'}'
)

kube() { in_cluster kubectl "$@"; }

epochs_done() {
  kube get ctrial --selector "cultivar.dev/experiment=$1" --output json | jq '[.items[].status.iteration] | add // 0'
}

# Prints the row with the best validation accuracy within the budget.
run() {
  local name=bench-$1-$2 phase
  local folder=$STATE/volumes/checkpoints/default/$name
  kube delete "cexp/$name" --ignore-not-found --cascade=foreground >/dev/null
  as_root rm -rf "$folder"
  kube create --dry-run=client --filename e2e/bench/schedulers.yaml --output json |
    jq --arg name "$name" --argjson changes "${changes[$1]}" \
      ".metadata.name = \$name | .spec *= {search: {seed: $2, samples: $population}, stop: {iterations: $iterations}}
      | .spec *= \$changes" | kube apply --filename - >/dev/null
  until phase=$(kube get "cexp/$name" --output 'jsonpath={.status.phase}') && [[ $phase =~ Succeeded|Suspended ]]; do
    [[ $phase != Failed ]] || die "$name failed: $(kube get "cexp/$name" --output 'jsonpath={.status.message}')"
    [[ $1 != asha ]] || (($(epochs_done "$name") < budget)) ||
      kube patch "cexp/$name" --type merge --patch '{"spec": {"suspend": true}}' >/dev/null
    sleep 2
  done
  cat "$folder"/*/result.json | jq --slurp --compact-output --arg method "$1" \
    "sort_by(.timestamp, .training_iteration)[:$budget]
    | {method: \$method, trials: map(.trial_id) | unique | length} + (max_by(.accuracy) | {accuracy, test_accuracy})"
  kube delete "cexp/$name" >/dev/null
}

init_pid >/dev/null || e2e/scripts/up.sh
for ((seed = 1; seed <= seeds; seed++)); do
  for method in random asha pbt pb2; do
    step "$method, seed $seed"
    run "$method" "$seed"
  done
done | jq --slurp --raw-output '
  def short: . * 1e4 | round / 1e4;
  def spread: "\(add / length | short) (\(min | short) to \(max | short))";
  "| Method | Configurations started | Validation accuracy | Test accuracy |", "|---|---|---|---|",
  (group_by(.method)[] | "| \(.[0].method) | \(map(.trials) | add / length | round) | \(map(.accuracy) | spread)"
    + " | \(map(.test_accuracy) | spread) |")'
