#!/usr/bin/env bash
# exec.sh [--root] CMD...: runs CMD on the cluster's network, with kubectl, its plugin, helm and rclone pointed at it.
. "$(dirname "$0")/env.sh"
user=(setpriv --reuid "$EUID" --regid "$(id -g)" --init-groups --)
if [[ ${1:-} == --root ]]; then
  user=()
  shift
fi
(($#)) || die "name a command, as in: ./dev exec kubectl get nodes"
pid=$(init_pid) || die "the cluster is not running; start it with ./dev up"

export PATH=$PLUGINS:$PATH
export CULTIVAR_CLUSTER=$STATE CULTIVAR_PYTHON=$ROOT/e2e/scripts/python.sh NO_PROXY='*'
export RCLONE_CONFIG=/dev/null RCLONE_CONFIG_MINIO_TYPE=s3 RCLONE_CONFIG_MINIO_PROVIDER=Minio \
  RCLONE_CONFIG_MINIO_ENDPOINT=http://$BRIDGE:9000 RCLONE_CONFIG_MINIO_ACCESS_KEY_ID=$MINIO_USER \
  RCLONE_CONFIG_MINIO_SECRET_ACCESS_KEY=$MINIO_PASSWORD
# These would override the kubeconfig, or stop rclone from starting.
unset "${!HELM_KUBE@}" HELM_NAMESPACE AWS_CA_BUNDLE AWS_PROFILE

if ((EUID == 0)); then
  exec nsenter --target "$pid" --net -- "$@"
fi
# sudo drops LD_LIBRARY_PATH.
as_root nsenter --target "$pid" --net -- "${user[@]}" env "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}" "$@"
