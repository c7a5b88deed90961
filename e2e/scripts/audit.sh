#!/usr/bin/env bash
# Checks the licences, duplicates and sources of Rust dependencies against deny.toml. Advisories would need a network.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh audit
"$CACHE/audit/bin/cargo-deny" --locked check --hide-inclusion-graph licenses bans sources
