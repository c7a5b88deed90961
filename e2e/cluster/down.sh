#!/usr/bin/env bash
# down.sh [--keep-stores]: ends the cluster and deletes its data, also what one that was killed has left.
#
# With --keep-stores, the volumes and MinIO's data stay for the next cluster.
. "$(dirname "$0")/env.sh"
[[ $* == '' || $* == --keep-stores ]] || die "the only option is --keep-stores"
[[ -e $STATE ]] || exit 0

# A process whose parent doesn't reap it stays as a zombie, with everything released.
has_ended() { [[ ! -e /proc/$1 ]] || grep -q '^State:.Z' "/proc/$1/status"; }

if pid=$(init_pid); then
  step "Stopping the cluster"
  as_root bash -c "kill -KILL $pid"
  retry has_ended "$pid"
else
  step "Clearing away a cluster that no longer runs"
fi
if (($#)); then
  as_root find "$STATE" -mindepth 1 -maxdepth 1 ! -name volumes ! -name minio -exec rm -rf --one-file-system {} +
  touch "$STATE/stores-kept"
else
  as_root rm -rf --one-file-system "$STATE"
fi
# Cgroups have no namespace here. Only empty ones can be removed.
as_root rmdir /sys/fs/cgroup/{,*/}k8s.io/*/ /sys/fs/cgroup/{,*/}k8s.io 2>/dev/null || true
