# The smallest Experiment: nine trials of one report each, three at a time, and no storage.
# The loss is (x - 2)² + (y + 1)², so the best trial has x = 2 and y = -1.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: grid-search}
spec:
  objective: {metric: loss, mode: Minimize}
  parameters:
  - {name: "x", grid: [1, 2, 3]}
  - {name: "y", grid: [-1, 0, 1]} # unquoted, YAML would read y as true
  parallelism: 3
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
            dx=$((PARAM_x - 2)) dy=$((PARAM_y + 1))
            cultivar-agent report loss=$((dx * dx + dy * dy)) || exit $(($? != 3))
