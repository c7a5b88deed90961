#!/usr/bin/env bash
# Runs examples/fashion-pbt.yaml on the local cluster, shows its progress, and prints the best result.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
example=examples/fashion-pbt.yaml
store=$STATE/volumes/checkpoints
# The trainer's work is in libtorch, so optimising would cost far more than it saves.
export CULTIVAR_PROFILE=${CULTIVAR_PROFILE:-dev}

kube() { in_cluster kubectl "$@"; }

# Left in place, an earlier run would be resumed, and found finished.
remove_earlier_run() {
  kube delete "cexp/$name" --ignore-not-found --cascade=foreground
  as_root rm -rf "${store:?}/default/$name"
}

trial_table() {
  jq --raw-output '
    def short: if type == "number" and . != 0 then
      (3 - (fabs | log10 | floor) | [., 0] | max | pow(10; .)) as $scale | . * $scale | round / $scale else . end;
    ["TRIAL", "PHASE", "ITERATION", "ACCURACY", "CLONES", "PARAMETERS"],
    (.items[] | select(.kind == "Trial") | [
      .metadata.name, .status.phase // "Pending", .status.iteration // 0, (.status.metrics.accuracy // "-" | short),
      .status.clones // 0, (.spec.parameters | to_entries | map("\(.key)=\(.value | short)") | join(" "))
    ]) | @tsv' <<<"$1" | awk -F'\t' '{printf "    %-15s %-10s %-10s %-9s %-7s %s\n", $1, $2, $3, $4, $5, $6}'
}

declare -A shown
show_new_events() {
  local uid text
  while read -r uid text; do
    [[ ${shown[$uid]:-} ]] || echo "  * $text"
    shown[$uid]=1
  done < <(kube get events --field-selector involvedObject.apiVersion=cultivar.dev/v1alpha1 --output json |
    jq --raw-output --argjson uids "$(jq '[.items[].metadata.uid]' <<<"$1")" '
      .items | sort_by(.eventTime)[] | select(.involvedObject.uid | IN($uids[]))
      | select(.reason != "Cloned" or .involvedObject.kind == "Experiment")
      | "\(.metadata.uid) \(.reason) \(.involvedObject.name): \(.message | gsub("\n"; " "))"')
}

# Leaves the Experiment's last status in $status.
follow() {
  local objects phase now before='' start=$SECONDS moved=$SECONDS
  while sleep 3; do
    objects=$({
      kube get "cexp/$name" --output json
      kube get ctrial --selector "cultivar.dev/experiment=$name" --output json
    } | jq --slurp '{items: ([.[0]] + .[1].items)}')
    status=$(jq '.items[0].status' <<<"$objects")
    phase=$(jq --raw-output '.phase // "Pending"' <<<"$status")
    show_new_events "$objects"
    # A table for each iteration of the population. Other changes wait for the next one, or for half a minute.
    now="$phase $(jq '[.items[1:][].status.iteration] | min' <<<"$objects")"
    if [[ $now != "$before" ]]; then
      moved=$SECONDS
    elif ((SECONDS - moved > 900)); then
      return
    elif ((SECONDS - ${printed:-0} < 30)); then
      continue
    fi
    before=$now printed=$SECONDS
    printf '\n[%3ds] %s: %s\n' $((SECONDS - start)) "$phase" "$(jq --raw-output '.message // ""' <<<"$status")"
    trial_table "$objects"
    [[ $phase != Succeeded && $phase != Failed ]] || return 0
  done
}

show_best() {
  local checkpoint
  checkpoint=$store/$(jq --exit-status --raw-output .best.checkpoint <<<"$status") ||
    die "the Experiment ended without a best checkpoint"
  echo
  jq --raw-output '.best | "Best configuration: \(.trial), at iteration \(.iteration)",
    (.parameters | to_entries[] | "    \(.key): \(.value)")' <<<"$status"
  as_root cat "$checkpoint/manifest.json" | jq --raw-output '.metrics | map_values(numbers | . * 1e4 | round / 1e4) |
    "Validation accuracy: \(.accuracy) (trials are ranked by this)",
    "Test accuracy:       \(.test_accuracy) (held out)"'
  echo "Checkpoint: $checkpoint"
  as_root find "$checkpoint" -type f -printf '    %P (%s bytes)\n' | sort
}

if reason=$(why_no_cluster); then
  step "Running the demo with no cluster: $reason"
  exec e2e/scripts/demo-local.sh "$example"
fi
e2e/scripts/up.sh
name=$(kube create --dry-run=client --filename "$example" --output jsonpath='{.metadata.name}')
step "Applying $example"
remove_earlier_run
kube apply --filename "$example"
follow
if [[ $(jq --raw-output .phase <<<"$status") != Succeeded ]]; then
  kube describe "cexp/$name" >&2
  e2e/cluster/diagnose.sh >&2
  die "the Experiment has failed or stalled: $(jq --raw-output .message <<<"$status")"
fi
show_best
echo
step "The cluster is still up. Look around with ./dev exec kubectl get cultivar; ./dev down deletes it and its data."
