# Comes before every shell trainer, in busybox's sh or the host's. Busybox's awk has no math functions and no ^.
# shellcheck shell=sh disable=SC2034
set -eu

gates=${GATES:-/gates}
# The trial's index, and the number of the last iteration begun.
index=${CULTIVAR_TRIAL##*-}
i=${CULTIVAR_ITERATION:-0}
# A folder of this process's own, to offer as a checkpoint.
state=$(mktemp -d)
if [ -n "${CULTIVAR_RESTORE_DIR:-}" ]; then
  cp -RL "$CULTIVAR_RESTORE_DIR/." "$state"
  chmod -R u+w "$state"
fi

# `while next; do ...; report ...; done` trains until the agent says to leave.
next() { i=$((i + 1)); }

# `cultivar-agent report`, which ends the script when told to leave.
report() {
  verdict=0
  cultivar-agent report "$@" || verdict=$?
  case $verdict in
    0) ;;
    3) exit 0 ;;
    *) exit "$verdict" ;;
  esac
}

# note NAME TEXT...: adds a line for the test to read.
note() {
  notes=$gates/$1.notes
  shift
  echo "$*" >>"$notes"
}

# gate NAME: waits until the test opens the gate.
gate() {
  touch "$gates/$1.reached"
  until [ -e "$gates/$1.open" ]; do sleep 0.1; done
}
