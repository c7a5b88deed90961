# Accuracy against the validation loss, among the models that don't overfit. `kubectl cultivar best` lists the front.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: tradeoff
  namespace: default
spec:
  objective:
    metric: accuracy
    mode: Maximize
    others: [{metric: loss, mode: Minimize}]
    constraints: ["loss <= 1.2 * train_loss"]
  parameters:
  - {name: lr, float: {min: 1e-4, max: 0.1, log: true}, prior: {value: 0.003, confidence: Medium}}
  - {name: hidden, int: {min: 16, max: 512, log: true}}
  - {name: dropout, float: {min: 0, max: 0.5}}
  - {name: train_examples, value: 10000}
  search: {algorithm: Auto, samples: 30, seed: 1}
  scheduler:
    asha: {reductionFactor: 3, promote: true}
  parallelism: 2
  stop: {iterations: 9}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    reuse: Process
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/cultivar-trainer:dev
          command: [cultivar-trainer]
