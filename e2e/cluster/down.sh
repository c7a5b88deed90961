#!/usr/bin/env bash
# Ends the cluster and deletes its data, also what one that was killed has left.
. "$(dirname "$0")/env.sh"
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
as_root rm -rf --one-file-system "$STATE"
# Cgroups have no namespace here. Only empty ones can be removed.
as_root rmdir /sys/fs/cgroup/{,*/}k8s.io/*/ /sys/fs/cgroup/{,*/}k8s.io 2>/dev/null || true
