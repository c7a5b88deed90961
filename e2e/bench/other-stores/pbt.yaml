# The model is the list of the gains that it was trained with, so a wrong restore shows in its length.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: gains}
spec:
  objective: {metric: steps, mode: Maximize}
  parameters:
  - {name: gain, int: {min: 1, max: 1000}}
  search: {samples: 4, seed: 1}
  parallelism: 2
  scheduler:
    pbt: {interval: 2}
  stop: {iterations: 12}
  failures: {retries: 0}
  workers:
    template:
      spec:
        containers:
        - name: trainer
          command:
          - sh
          - -euc
          - |
            state=$(mktemp -d)
            [ -z "${CULTIVAR_RESTORE_DIR:-}" ] || cp "$CULTIVAR_RESTORE_DIR/gains" "$state"
            while true; do
              echo "$PARAM_gain" | tee -a "$state/gains"
              cultivar-agent report --checkpoint "$state" length="$(wc -l <"$state/gains")" \
                steps="$(awk '{ s += $1 } END { print s }' "$state/gains")" || exit $(($? != 3))
            done
