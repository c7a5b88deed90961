#!/usr/bin/env bash
# old-programs.sh [COMMIT]: runs a release's own programs, 0.1.0's by default, unchanged on the working tree's SDKs and agent.
#
# They are its Python example, its trainer template, and the program in its Rust SDK's manual. It needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit
export CULTIVAR_PROFILE=${CULTIVAR_PROFILE:-dev}
old=$CACHE/old-programs

# finishes NAME ITERATIONS: runs the Experiment on stdin, in which every trial must have each iteration once, and one be a clone.
finishes() {
  kubectl-cultivar run --local - --store store >"$1.log" 2>&1 || die "$1 failed: $(<"$1.log")"
  kubectl-cultivar export "$1" --store store --output json | jq --exit-status --argjson last "$2" '
    group_by(.trial_id) | length == 4 and all(map(.training_iteration) == [range(1; $last + 1)])' >/dev/null ||
    die "$1 doesn't have each iteration once"
  compgen -G "store/*/$1/*/clones/*" >/dev/null || die "$1 has made no clone"
  step "$1 runs unchanged"
}

e2e/scripts/install.sh debian libtorch python
e2e/scripts/build.sh plugin
rm -rf "$old" && mkdir -p "$old"
git archive "${1:-0564946}" examples/python templates/trainer crates/sdk/src/lib.rs python/src | tar --extract --touch --directory "$old"
cd "$old" || exit

step "Compiling its Rust programs"
crate=templates/trainer
mkdir "$crate/src/bin"
# shellcheck disable=SC2016 # The backticks are those of a code block.
sed --quiet '/^\/\/! ```/,/^\/\/! ```/{/```/d;s|^//! \?||p}' crates/sdk/src/lib.rs >"$crate/src/bin/descent.rs"
sed --in-place "s|\"../../trainer-image\".*|\"$ROOT/trainer-image\" }\ncultivar = { path = \"$ROOT/crates/sdk\" }|" "$crate/Cargo.toml"
cp "$ROOT/Cargo.lock" "$crate"
cargo build --quiet --manifest-path "$crate/Cargo.toml"
export PATH=$PLUGINS:$CARGO_TARGET_DIR/debug:$PATH

LD_LIBRARY_PATH=$LIBTORCH/lib finishes spirals 8 <"$crate/experiment.yaml"
finishes descent 10 <<'END'
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: descent}
spec:
  objective: {metric: loss, mode: Minimize}
  parameters: [{name: lr, float: {min: 0.01, max: 0.3}}]
  search: {samples: 4}
  scheduler: {pbt: {interval: 3}}
  workers: {template: {spec: {containers: [{name: trainer, command: [descent]}]}}}
END
# The agent brings today's package, unless the program's own environment has one.
command="[$ROOT/e2e/scripts/python.sh, $old/examples/python/train.py]"
sed "s|\[python, .*|$command|" examples/python/pbt.yaml | finishes python-pbt 10
sed "s|\[python, .*|$command|; s|name: python-pbt|name: own-package|" examples/python/pbt.yaml |
  PYTHONPATH=$old/python/src finishes own-package 10
