# PBT over a Lightning module, with two pods for each trial.
# The image is yours to build: it needs Lightning, the `cultivar` package and train.py. See docs/lightning.md.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: lightning-pbt}
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 1e-3, max: 0.3, log: true}}
  - {name: momentum, float: {min: 0.5, max: 0.95}}
  - {name: epochs, value: 10}
  search: {samples: 4, seed: 1}
  scheduler:
    pbt: {interval: 2}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    replicas: 2
    reuse: Process
    template:
      spec:
        containers:
        - name: trainer
          image: registry.example.com/lightning-pbt:1
          command: [python, /app/train.py]
