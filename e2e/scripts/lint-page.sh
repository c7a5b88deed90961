#!/usr/bin/env bash
# lint-page.sh [--write]: lints, formats and type-checks the typed scripts of the report's page.
. "$(dirname "$0")/../env.sh"
"$ROOT/e2e/scripts/install.sh" page-linters
PATH=$CACHE/page-linters/bin:$PATH
cd "$ROOT/crates/cli/src/report/page/typed" || exit
biome check --error-on-warnings "$@" .
node "$CACHE/page-linters/lib/node_modules/typescript/bin/tsc" --project .
