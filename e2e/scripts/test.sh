#!/usr/bin/env bash
# test.sh [lint | unit [ARGS...] | gpu-check [CHECK...] | e2e [ARGS...]]: ARGS go to the test programs.
#
# Every cargo call selects the whole workspace, so that features resolve alike and nothing is built twice.
. "$(dirname "$0")/../cluster/env.sh"
cd "$ROOT" || exit
export CULTIVAR_PYTHON=$ROOT/e2e/scripts/python.sh
# The unit tests have built most of that already, and it checks for overflows.
export CULTIVAR_PROFILE=${CULTIVAR_PROFILE:-dev}

lint() {
  e2e/scripts/install.sh debian tools libtorch linters actionlint
  step rustfmt
  cargo fmt --all --check
  step shellcheck
  find dev .ci/run e2e images -type f \( -name dev -o -name run -o -name '*.sh' \) \
    -exec shellcheck --external-sources --source-path=SCRIPTDIR {} +
  step actionlint
  "$CACHE/actionlint/bin/actionlint" .github/workflows/*.yaml
  step "ruff and mypy"
  "$CACHE/linters/bin/ruff" check --quiet --no-cache
  "$CACHE/linters/bin/ruff" format --check --quiet --no-cache --exclude '*.md'
  local mypy=("$CACHE/linters/bin/mypy" --cache-dir "$CACHE/mypy")
  # Their libraries are installed only when they run.
  "${mypy[@]}" --disallow-untyped-defs --ignore-missing-imports e2e/*/*.py e2e/{bench,gpu_check}/*/*.py trainer-image/*.py
  # One at a time, because each has a train.py.
  local example
  for example in examples/*/*.py; do "${mypy[@]}" --disallow-untyped-defs --ignore-missing-imports "$example"; done
  "${mypy[@]}" --strict python/src
  step "biome and tsc"
  e2e/scripts/lint-page.sh
  step "helm lint"
  helm lint --strict --quiet charts/cultivar
  e2e/tests/chart.sh
  step clippy
  cargo clippy --locked --workspace --all-targets -- -D warnings
  cargo clippy --locked --workspace --test cluster -- -D warnings
  step "cargo deny"
  e2e/scripts/audit.sh
}

unit() {
  e2e/scripts/install.sh debian tools libtorch python frameworks
  step "Unit tests"
  LD_LIBRARY_PATH=$LIBTORCH/lib cargo test --locked --workspace --no-fail-fast -- "$@"
  step "Tests of the Python SDK"
  python_tests python/tests "$@"
  step "Tests of the soak's audit"
  PYTHONPATH=e2e/bench/speed python_tests e2e/tests/soak "$@"
}

# python_tests FOLDER [FILTER]
python_tests() {
  local filter=()
  [[ ${2:--} == -* ]] || filter=(-k "$2")
  # 5 means that no test has the filter in its name.
  "$CULTIVAR_PYTHON" -B -m unittest discover --start-directory "$1" "${filter[@]}" || (($? == 5 && ${#filter[@]}))
}

gpu-check() {
  e2e/scripts/install.sh debian libtorch cuda libtorch-python
  local place=$CACHE/gpu-check-test folder
  rm -rf "$place" && mkdir -p "$place/site-packages"
  folder=$(e2e/scripts/gpu-check.sh "$place/written")
  mv "$folder" "$place/moved"
  # One folder, as pip leaves it, and not the one that the trainer was linked to. The wheel brings no NumPy.
  cp --archive --link "$LIBTORCH"/../* "$CACHE"/{cuda,libtorch-python}/* "$place/site-packages"
  rm -r "$place"/site-packages/numpy*
  python3 -m venv --without-pip "$place/venv"
  step "The GPU check, on the CPU"
  env -u LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES= PYTHON="$place/venv/bin/python" PYTHONPATH="$place/site-packages" \
    "$place/moved/run" --output "$place/results" ${1:+--only "$@"} || {
    cat "$place/results/checks.log" >&2
    die "the GPU check failed on the CPU; its logs are above"
  }
  ! grep -w passed "$place"/results/{table.txt,results.json} || die "the GPU check says 'passed' without a GPU"
  jq --exit-status '.checks | length > 0 and all(.gpu == "not run" and .cpu == "ok")' "$place/results/results.json" >/dev/null ||
    die "without a GPU, every check must be 'not run' there, and 'ok' on the CPU"
}

e2e() {
  local reason
  if reason=$(why_no_cluster); then
    [[ ${CI:-} != true ]] || die "the end-to-end tests can't run: $reason"
    skipped=", but skipped the end-to-end tests, the oldest API server and the cluster's rebuild: $reason"
    return
  fi
  e2e/scripts/install.sh debian tools libtorch python frameworks trackers
  init_pid >/dev/null || trap e2e/cluster/down.sh EXIT
  e2e/scripts/up.sh
  step "End-to-end tests"
  # Cargo stays outside the cluster, where it has a network. The tests are root, to change the files that pods write.
  local runner
  runner=$(jq --null-input --compact-output --arg exec "$ROOT/e2e/cluster/exec.sh" '[$exec, "--root"]')
  RUST_TEST_THREADS=${RUST_TEST_THREADS:-4} cargo test --locked --workspace --test cluster \
    --config "target.'cfg(unix)'.runner = $runner" -- "$@" || {
    e2e/cluster/diagnose.sh >&2
    die "end-to-end tests failed; each one's own report is above the cluster's"
  }
  (($#)) || { step "The oldest API server" && e2e/tests/oldest-api.sh; }
  (($#)) || { step "Rebuilding the cluster" && e2e/tests/rebuild.sh; }
}

parts=(lint unit gpu-check e2e)
case ${1:-} in
  '') ;;
  lint | unit | gpu-check | e2e) parts=("$1") ;;
  *) die "there is no part called '$1': choose lint, unit, gpu-check or e2e" ;;
esac
for part in "${parts[@]}"; do "$part" "${@:2}"; done
step "Passed${skipped:-}"
