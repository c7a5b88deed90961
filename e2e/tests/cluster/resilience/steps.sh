# Follows prelude.sh in the trainers of this module.
# shellcheck shell=sh disable=SC2154
note "started-$CULTIVAR_TRIAL-$RANK" "$i"

# Trains one iteration. A rank that was given another's state counts too few steps, and fails.
step() {
  echo "$RANK" >>"$state/steps"
  steps=$(grep -cx "$RANK" "$state/steps")
  [ "$RANK" = 0 ] || [ "$steps" = "$i" ]
  note "trained-$CULTIVAR_TRIAL-$RANK" "$i"
  report --checkpoint "$state" steps="$steps"
}

# hold ITERATION...: in those iterations, waits for the gate <trial>-at-<iteration> to open, or for an interrupt.
hold() {
  case " $* " in *" $i "*) ;; *) return 0 ;; esac
  touch "/gates/$CULTIVAR_TRIAL-$RANK-at-$i.reached"
  until [ -e "/gates/$CULTIVAR_TRIAL-at-$i.open" ] || cultivar-agent interrupted; do sleep 0.3; done
}

# first_time_at ITERATION: true for the first process of this rank that comes to that iteration.
first_time_at() { [ "$i" = "$1" ] && mkdir "/gates/$CULTIVAR_TRIAL-$RANK-was-at-$i" 2>/dev/null; }

# Never returns and heeds nothing, like a rank in a collective whose peer has gone.
block() {
  trap '' TERM
  note "pid-$CULTIVAR_TRIAL-$RANK" $$
  touch "/gates/$CULTIVAR_TRIAL-$RANK-at-$i.reached"
  while true; do sleep 60; done
}
