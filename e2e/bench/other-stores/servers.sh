# Starts stores in $work, on fixed ports. They end with the namespaces that they run in.
# shellcheck shell=bash disable=SC2154

# The keys of crates/storage/tests/storage/rig/minio.rs.
export AWS_ACCESS_KEY_ID=GK0123456789abcdef01234567
export AWS_SECRET_ACCESS_KEY=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
address=127.0.0.1:9000
export RCLONE_CONFIG=/dev/null RCLONE_CONFIG_S3_TYPE=s3 RCLONE_CONFIG_S3_PROVIDER=Other RCLONE_CONFIG_S3_ENV_AUTH=true
export RCLONE_CONFIG_S3_ENDPOINT=http://$address
unset AWS_CA_BUNDLE {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

in_background() { "$@" &>>"$work/servers.log" & }

await() {
  local deadline=$((SECONDS + 60))
  until "$@" &>>"$work/servers.log"; do
    ((SECONDS < deadline)) || die "$1 kept failing: $(tail "$work/servers.log")"
    sleep 0.2
  done
}

make_bucket() { await rclone --retries 1 --low-level-retries 1 touch s3:runs/ready; }

start_minio() {
  MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_CI_CD=on MINIO_UPDATE=off \
    MINIO_BROWSER=off in_background minio server --quiet --certs-dir "$work/certs" --address $address "$work/data"
  make_bucket
}

# Each bucket takes volumes of its own.
start_seaweedfs() {
  mkdir "$work/data"
  in_background weed -logdir "$work" server -dir "$work/data" -ip 127.0.0.1 -master.telemetry=false -volume.max 2000 \
    -master.volumeSizeLimitMB 64 -s3 -s3.port "${address#*:}"
  make_bucket
}

start_garage() {
  export GARAGE_CONFIG_FILE=$work/garage.toml
  cat >"$GARAGE_CONFIG_FILE" <<END
metadata_dir = "$work/meta"
data_dir = "$work/data"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:3901"
rpc_public_addr = "127.0.0.1:3901"
rpc_secret = "$AWS_SECRET_ACCESS_KEY"
s3_api = { s3_region = "us-east-1", api_bind_addr = "$address" }
END
  in_background garage server
  await garage status
  await garage layout assign --zone here --capacity 10G "$(garage node id --quiet | cut -d@ -f1)"
  await garage layout apply --version 1
  await garage key import --yes "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"
  await garage key allow --create-bucket "$AWS_ACCESS_KEY_ID"
  make_bucket
}

# mount_rclone FOLDER [FLAG...]
mount_rclone() {
  mkdir "$1"
  in_background rclone mount --cache-dir "$1.cache" s3:runs "$@"
  await mountpoint "$1"
}

# mount_s3fs FOLDER [FLAG...]
mount_s3fs() {
  mkdir "$1"
  AWSACCESSKEYID=$AWS_ACCESS_KEY_ID AWSSECRETACCESSKEY=$AWS_SECRET_ACCESS_KEY \
    in_background s3fs runs "$@" -f -o "url=http://$address,use_path_request_style,tmpdir=$work"
  await mountpoint "$1"
}
