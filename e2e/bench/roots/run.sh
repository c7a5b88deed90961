#!/usr/bin/env bash
# run.sh AGENT: in each root, AGENT must find a name in /etc/hosts, and say that another doesn't resolve.
#
# A control without the agent's guard must crash with glibc 2.34 and 2.39, or those would prove nothing. Debian's
# myhostname module needs 2.34, so it doesn't load in the older roots.
. "$(dirname "$0")/../../env.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ulimit -c 0
cp "$1" "$work/agent"
rustc -C target-feature=+crt-static -o "$work/control" "$ROOT/e2e/bench/roots/control.rs" 2>/dev/null
module=$CACHE/myhostname/usr/lib/x86_64-linux-gnu/libnss_myhostname.so.2

# conda-forge's sysroots have the glibc of CentOS 7 and of RHEL 8, 9 and 10, in RHEL's layout. Debian's is this machine's.
make_root() {
  mkdir -p "$root"/{etc,lib/x86_64-linux-gnu}
  case $1 in
    busybox) install -D /bin/busybox "$root/bin/sh" ;;
    debian) dpkg --listfiles libc6 | grep -E 'linux-gnu/[^/]*\.so' | xargs cp --target-directory "$root/lib/x86_64-linux-gnu" ;;
    *)
      cp --archive "$CACHE/sysroot-$1/x86_64-conda-linux-gnu/sysroot/lib64" "$root"
      # Where a program that was linked on Debian looks. An image has an ld.so.cache to lead it there.
      ldconfig -r "$root" /lib64
      ;;
  esac
  [[ $1 == busybox ]] || cp "$module" "$root/lib/x86_64-linux-gnu"
  ln "$work"/{agent,control} "$root"
  echo "127.0.0.1 known.test" >"$root/etc/hosts"
  echo "nameserver 127.0.0.1" >"$root/etc/resolv.conf"
}

in_root() { timeout 60 unshare --map-root-user --net --root "$root" "$@"; }

# What the agent says of a bucket at HOST.
agent() {
  local setup
  setup=$(jq --null-input --compact-output --arg endpoint "http://$1" '{
    operator: "", index: 0, replicas: 1, ranksPerPod: 1, slots: 1, reuseProcesses: false, externalLauncher: false,
    home: "/", tokenPath: "", keepWorkingDir: false, graceSeconds: 1, operatorCertificate: "",
    store: {s3: {bucket: "runs", endpoint: $endpoint, pathStyle: true}}}')
  # It leaves when its input ends, so that stays open until it has answered.
  { echo '{"file": {"key": "a"}}' && until [[ -s $root/$1 ]]; do sleep 0.05; done; } | {
    CULTIVAR_SETUP=$setup AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b in_root /agent read || echo "exit code $?"
    echo
  } >"$root/$1"
  cat "$root/$1"
}

control() {
  local code=0
  { in_root /control missing.test; } &>/dev/null || code=$?
  if ((code > 128)); then echo "SIG$(kill -l "$code")"; elif ((code)); then die "the control exits with $code"; else echo lives; fi
}

check() {
  local name=$1 hosts=$2 root outcome
  root=$(mktemp -d -p "$work")
  make_root "$name"
  echo "hosts: $hosts" >"$root/etc/nsswitch.conf"
  outcome=$(control)
  [[ $name != 2.3[49] || $hosts != *myhostname* || $outcome == SIG* ]] || die "$name, $hosts: the control should crash"
  expect missing.test "its name doesn't resolve"
  expect known.test "Network is unreachable"
  printf '%-8s %-21s %-8s %s\n' "$name" "$hosts" "$outcome" "finds one name, and reports the other"
}

expect() {
  local answer
  answer=$(agent "$1")
  [[ $answer == *"$2"* && $answer != *"exit code"* ]] || die "$name, $hosts: the agent says of $1: $answer"
}

unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
printf '%-8s %-21s %-8s %s\n' Root hosts: Control Agent
# All at once, since the agent retries for a while before it answers.
checks=()
for name in 2.17 2.28 2.34 2.39 debian busybox; do
  for hosts in "files dns" "files dns myhostname" "myhostname files dns"; do
    check "$name" "$hosts" >>"$work/table" &
    checks+=($!)
  done
done
failed=0
for check in "${checks[@]}"; do wait "$check" || failed=1; done
sort "$work/table"
exit $failed
