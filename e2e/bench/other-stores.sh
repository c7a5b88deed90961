#!/usr/bin/env bash
# other-stores.sh [STORE...]: the store's tests and a PBT search on other S3 servers and on mounted buckets. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh debian tools libtorch stores
CULTIVAR_PROFILE=${CULTIVAR_PROFILE:-dev} e2e/scripts/build.sh plugin
suite=$(cargo test --locked --workspace --test storage --no-run --message-format json-render-diagnostics |
  jq --raw-output 'select(.target.name == "storage" and .executable) | .executable')

(($#)) || set -- seaweedfs garage rclone s3fs no-rename
for store; do
  # Nothing leaves these namespaces, and every server and mount ends with them.
  as_root unshare --net --mount --pid --fork --kill-child --mount-proc \
    e2e/bench/other-stores/run.sh "$store" "$suite" "$PLUGINS/kubectl-cultivar"
done
