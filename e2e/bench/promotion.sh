#!/usr/bin/env bash
# promotion.sh [SEEDS [EXAMPLES]]: what ASHA costs in pod-seconds on the local cluster, when it pauses trials and when it
# stops them. Both get the same 48 configurations of the real trainer. EXAMPLES sets the length of an epoch.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
seeds=${1:-3} examples=${2:-30000}

kube() { in_cluster kubectl "$@"; }

run() {
  local name=bench-$1-$2-$3
  kube delete "cexp/$name" --ignore-not-found --cascade=foreground >/dev/null
  as_root rm -rf "$STATE/volumes/checkpoints/default/$name"
  kube create --dry-run=client --filename e2e/bench/schedulers.yaml --output json |
    jq --arg name "$name" --arg reuse "${1^}" ".metadata.name = \$name | .spec.parameters[-1].value = $examples | .spec *= {
      search: {seed: $3, samples: 48}, scheduler: {asha: {promote: $2}}, stop: {iterations: 32}, parallelism: 2,
      workers: {reuse: \$reuse}}" | kube apply --filename - >/dev/null
  kube wait --for=condition=Complete --timeout=30m "cexp/$name" >/dev/null
  kube get cexp,ctrial --output json | jq --compact-output --arg name "$name" --arg method "reuse ${1^}, promote $2" '
    [.items[] | select(.metadata.labels["cultivar.dev/experiment"] == $name).status] as $trials
    | .items[] | select(.metadata.name == $name).status
    | {method: $method, seconds: .usage.podSeconds, best: .best.value, epochs: ($trials | map(.iteration) | add),
       resumes: ($trials | map(.run - 1) | add)}'
  kube delete "cexp/$name" >/dev/null
}

init_pid >/dev/null || e2e/scripts/up.sh
for ((seed = 1; seed <= seeds; seed++)); do
  for reuse in process pod; do
    for promote in false true; do
      step "reuse $reuse, promote $promote, seed $seed"
      run "$reuse" "$promote" "$seed"
    done
  done
done | jq --slurp --raw-output '
  def mean(field; unit): map(field) | add / length * unit | round / unit;
  "| Method | Epochs | Resumes | Pod-seconds | Best accuracy |", "|---|---|---|---|---|",
  (group_by(.method)[]
    | "| \(.[0].method) | \(mean(.epochs; 1)) | \(mean(.resumes; 1)) | \(mean(.seconds; 1)) | \(mean(.best; 1e4)) |")'
