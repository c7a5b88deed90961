#!/usr/bin/env bash
# bench.sh [NAME [ARGS...]]: runs one script of e2e/bench, or all of them.
. "$(dirname "$0")/../env.sh"

if (($#)); then
  [[ -x $ROOT/e2e/bench/$1.sh ]] || die "there is no benchmark called '$1': see e2e/bench"
  exec "$ROOT/e2e/bench/$1.sh" "${@:2}"
fi
for script in "$ROOT"/e2e/bench/*.sh; do
  step "Benchmark: $(basename "$script" .sh)"
  "$script"
done
