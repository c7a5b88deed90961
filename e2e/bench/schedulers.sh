#!/usr/bin/env bash
# schedulers.sh [SEEDS]: PBT, PB2, ASHA and random search on the real trainer, with 128 epochs each. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit
seeds=${1:-16} store=$(mktemp --directory)
trap 'rm -rf "$store"' EXIT
methods=(random pbt pbt-burn-in pb2-burn-in promotion)
declare -A changes=(
  [random]='{}'
  [pbt]='{"scheduler": {"pbt": {}}}'
  [pbt-burn-in]='{"scheduler": {"pbt": {"burnIn": 8, "factors": [2, 0.5]}}}'
  [pb2-burn-in]='{"scheduler": {"pb2": {"burnIn": 8}}}'
  [promotion]='{"scheduler": {"asha": {"promote": true}}, "search": {"algorithm": "Auto", "samples": 1000},
    "stop": {"totalIterations": 128}}'
)

# Prints the row with the best validation accuracy.
run() {
  kubectl-cultivar run --dry-run --local --output json e2e/bench/schedulers.yaml |
    jq --arg name "$1-$2" --argjson changes "${changes[$1]}" \
      ".metadata.name = \$name | .spec.search.seed = $2 | .spec *= \$changes" >"$store/run.json"
  kubectl-cultivar run --local --store "$store" "$store/run.json" &>"$store/log" || die "$1 failed: $(tail "$store/log")"
  kubectl-cultivar export "$1-$2" --store "$store" --output json |
    jq --compact-output --arg method "$1" "{method: \$method, seed: $2} + (max_by(.accuracy) | {accuracy, test_accuracy})"
}

e2e/scripts/build.sh local
export PATH=$PLUGINS:$PATH LD_LIBRARY_PATH=$LIBTORCH/lib
for ((seed = 1; seed <= seeds; seed++)); do
  for method in "${methods[@]}"; do
    step "$method, seed $seed"
    run "$method" "$seed"
  done
done | jq --slurp --raw-output '
  def mean: add / length;
  def short: . * 1e4 | round / 1e4;
  def error: mean as $mean | (map(. - $mean | . * .) | add) / ([length - 1, 1] | max) / length | sqrt;
  map(select(.method == "random").test_accuracy) as $random
  | "| Method | Validation accuracy | Test accuracy | Gain over random search | Seeds ahead |", "|---|---|---|---|---|",
  (group_by(.method)[] | map(.test_accuracy - $random[.seed - 1]) as $gains
    | "| \(.[0].method) | \(map(.accuracy) | mean | short) | \(map(.test_accuracy) | mean | short)"
    + " | \($gains | mean | short) ± \($gains | error | short) | \($gains | map(select(. > 0)) | length) of \(length) |")'
