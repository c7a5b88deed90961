# The toy problem of the PBT paper (Jaderberg et al. 2017, figure 2), in a shell script.
#
# The goal is Q = 1.2 - (t0² + t1²), but training climbs 1.2 - (h0·t0² + h1·t1²). Each of the two trials starts
# with one h at 0, so by itself it never moves that weight and stalls at Q = 0.39. PBT reaches the optimum, 1.2.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: toy-pbt}
spec:
  objective: {metric: Q, mode: Maximize}
  parameters:
  - {name: h0, float: {min: 0, max: 1}}
  - {name: h1, float: {min: 0, max: 1}}
  search:
    samples: 2
    seed: 1
    points: [{h0: 1, h1: 0}, {h0: 0, h1: 1}]
  scheduler:
    pbt: {interval: 4, quantile: 0.5, resampleProbability: 0.5}
  stop: {iterations: 100}
  checkpoints: {every: 4, keepBest: 1}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/busybox:dev
          command:
          - sh
          - -euc
          - |
            t0=0.9 t1=0.9
            [ -z "${CULTIVAR_RESTORE_DIR:-}" ] || read -r t0 t1 Q <"$CULTIVAR_RESTORE_DIR/weights"
            state=$(mktemp -d)
            while true; do
              # One step of gradient ascent, of size 0.05.
              awk -v t0="$t0" -v t1="$t1" -v h0="$PARAM_h0" -v h1="$PARAM_h1" 'BEGIN {
                t0 *= 1 - 0.1 * h0
                t1 *= 1 - 0.1 * h1
                printf "%.17g %.17g %.17g\n", t0, t1, 1.2 - (t0 * t0 + t1 * t1)
              }' >"$state/weights"
              read -r t0 t1 Q <"$state/weights"
              # Exit code 3 says to leave: the trial is finished, paused or about to be cloned.
              cultivar-agent report --checkpoint "$state" Q="$Q" t0="$t0" t1="$t1" || exit $(($? != 3))
            done
