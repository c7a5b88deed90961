#!/usr/bin/env bash
# run.sh STORE SUITE PLUGIN: starts one store and checks it, in network, mount and PID namespaces of its own.
. "$(dirname "$0")/../../env.sh"
here=$ROOT/e2e/bench/other-stores store=$1 suite=$2 plugin=$3
((BASHPID == 1)) || die "run ./dev bench other-stores"

ip link set lo up
# In memory, so that it goes with the namespace.
work=/mnt
mount -t tmpfs tmpfs $work
export TMPDIR=$work PATH=$PATH:$CACHE/stores/bin RUST_BACKTRACE=0 CULTIVAR_TEST_LACKS=
. "$here/servers.sh"

# run_suite THREADS FILTER... --skip FILTER...
run_suite() {
  step "$store: the store's tests"
  (cd "$ROOT/crates/storage" && "$suite" --quiet --test-threads "$@")
}

# search RESULTS MANIFEST [FLAG...]
search() {
  step "$store: PBT"
  timeout 300 "$plugin" run --local "${@:2}" &>"$work/said" || die "$(tail -20 "$work/said")"
  "$plugin" export --store "$1" --output json >"$work/rows"
  jq --exit-status 'group_by(.trial_id) | length == 4 and
    all(map(.training_iteration) == [range(1; 13)] and all(.length == .training_iteration))' "$work/rows" >/dev/null ||
    die "the trials don't have each iteration once"
  "$plugin" best --store "$1" --download "$work/best" &>/dev/null
  [[ $(awk '{ s += $1 } END { print s }' "$work/best/gains") == "$(jq 'map(.steps) | max' "$work/rows")" ]] ||
    die "the best checkpoint doesn't have the best score"

  local clones warned=no expected=no
  clones=$(rclone lsf --recursive --files-only --include '**/clones/*.json' s3:runs/results | wc -l)
  ((clones)) || die "no trial was cloned"
  ! grep -v StoreUnfenced "$work/said" | grep -iE '^warning' || die "the search had warnings"
  ! grep -q "the store ignores conditional writes" "$work/said" || warned=yes
  [[ $CULTIVAR_TEST_LACKS != *conditions* ]] || expected=yes
  [[ $warned == "$expected" ]] || die "warned of two writers: $warned"
  step "$store: each iteration once, $clones clones, and the best checkpoint loads. Warned of two writers: $warned"
}

on_server() {
  CULTIVAR_TEST_S3=$address run_suite 4 on_s3 s3_faults s3_dialects "$@"
  cat "$here/pbt.yaml" - >"$work/pbt.yaml" <<<"  storage: {path: results, s3: {bucket: runs, endpoint: 'http://$address'}}"
  AWS_ENDPOINT_URL=http://$address search s3://runs/results "$work/pbt.yaml"
}

# Many threads, as several tests wait 65 s for a file that is missing.
on_mount() {
  CULTIVAR_TEST_MOUNT=$work/mount run_suite 8 on_volume a_volume_does_not may_race the_old_file its_reader "$@"
  search "$work/mount/results" "$here/pbt.yaml" --store "$work/mount/results"
}

# Without conditions two writers can both win. The search checks that it is told so.
races=(--skip one_wins --skip writers_that_cross)

case $store in
  seaweedfs)
    start_seaweedfs
    CULTIVAR_TEST_LACKS=backslashes
    # It refuses a file the name of a folder that has just been emptied, until it has swept that away.
    on_server --skip trade_places
    ;;
  garage)
    start_garage
    CULTIVAR_TEST_LACKS=conditions
    on_server "${races[@]}" --skip object_lock
    ;;
  rclone)
    start_minio
    mount_rclone "$work/mount"
    CULTIVAR_TEST_LACKS=conditions
    on_mount "${races[@]}"
    ;;
  s3fs)
    start_minio
    mount_s3fs "$work/mount"
    CULTIVAR_TEST_LACKS=conditions
    # It fails to rename a file to a name with a bell in it.
    on_mount "${races[@]}" --skip odd_names
    ;;
  no-rename)
    start_minio
    mount_rclone "$work/mount" --disable Move,Copy,DirMove
    in_background "$plugin" run --local "$here/pbt.yaml" --store "$work/mount/results"
    await grep -q "the storage volume can't rename files" "$work/servers.log"
    [[ -z $(rclone lsf --recursive --files-only --exclude '.cultivar-unfinished-*' s3:runs/results/default) ]] ||
      die "the search has written to a mount that it can't use"
    step "$store: $(grep --only-matching --max-count 1 "the storage volume can't rename.*" "$work/servers.log")"
    ;;
  *) die "there is no store called '$store'" ;;
esac
