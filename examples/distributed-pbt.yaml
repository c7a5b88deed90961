# PBT over two-pod trials, started from a Bayesian design. It mutates ranges and lists of integers, floats and strings.
# `hidden` shapes the model: a clone that changes it keeps the part of its donor's weights that still fits.
# For a table of chosen metrics and parameters:
#   kubectl get ctrial -o custom-columns=TRIAL:.metadata.name,ACCURACY:.status.metrics.accuracy,LR:.spec.parameters.lr
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: distributed-pbt
  namespace: default
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: _rate_per_example, float: {min: 2e-6, max: 5e-5, log: true}}  # the trainer ignores names that begin with _
  - {name: batch_size, choice: [64, 128, 256]}
  - {name: lr, expression: "_rate_per_example * batch_size"}             # holds again after every mutation
  - {name: hidden, choice: [64, 128, 256]}
  - {name: activation, choice: [relu, gelu, silu]}
  - {name: weight_decay, choice: [0.0, 0.01, 0.1]}
  - {name: timeout_seconds, value: 120}                                  # for each of Gloo's collectives
  search: {algorithm: Bayesian, samples: 4, seed: 1}
  scheduler:
    pbt: {interval: 1}
  stop: {iterations: 6}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    replicas: 2
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/cultivar-trainer:dev
          command: [cultivar-trainer]
