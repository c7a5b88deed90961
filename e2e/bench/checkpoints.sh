#!/usr/bin/env bash
# checkpoints.sh [--rounds N]: what a checkpoint costs, on a volume and on a MinIO of its own. Needs no cluster.
. "$(dirname "$0")/../env.sh"
cd "$ROOT" || exit

e2e/scripts/install.sh debian tools
step "Compiling the agent and the benchmark"
cargo build --locked --release -p cultivar-agent --bin cultivar-agent --example checkpoint-bench

# Not /tmp, which may be memory.
scratch=$(mktemp -d "$CACHE/bench.XXXX")
trap 'kill "${minio:-}" 2>/dev/null && wait; rm -rf "$scratch"' EXIT
# A copy, because building the images replaces the agent.
cp "$CARGO_TARGET_DIR/release/cultivar-agent" "$scratch"

address=127.0.0.1:$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
unset "${!AWS_@}"
export AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=bench AWS_SECRET_ACCESS_KEY=bench-local NO_PROXY='*'
export RCLONE_CONFIG=/dev/null RCLONE_CONFIG_MINIO_TYPE=s3 RCLONE_CONFIG_MINIO_PROVIDER=Minio \
  RCLONE_CONFIG_MINIO_ENDPOINT=http://$address RCLONE_CONFIG_MINIO_ACCESS_KEY_ID=$AWS_ACCESS_KEY_ID \
  RCLONE_CONFIG_MINIO_SECRET_ACCESS_KEY=$AWS_SECRET_ACCESS_KEY
MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off MINIO_BROWSER=off \
  minio server --address "$address" --certs-dir "$scratch/certs" "$scratch/minio" >"$scratch/minio.log" 2>&1 &
minio=$!
until rclone lsd minio: --retries 1 --low-level-retries 1 &>/dev/null; do
  kill -0 "$minio" 2>/dev/null || die "MinIO did not start: $(<"$scratch/minio.log")"
  sleep 0.2
done

step "Measuring, which takes a few minutes and about 20 GiB of disk"
"$CARGO_TARGET_DIR/release/examples/checkpoint-bench" measure "$scratch/cultivar-agent" "$scratch" "http://$address" "$@"
