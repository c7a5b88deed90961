# Random search over a convnet on Fashion-MNIST: four trials of ten epochs, each a two-pod DDP job.
# Each saves every third epoch and at the end, and keeps its best three checkpoints.
# It takes some ten minutes of CPU time; a parameter train_examples shortens the epochs.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: fashion-convnet
  namespace: default
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 0.01, max: 0.1, log: true}}
  - {name: momentum, float: {min: 0.5, max: 0.9}}
  - {name: channels, choice: [8, 16]}
  - {name: hidden, choice: [64, 128]}
  - {name: model, value: convnet}
  - {name: optimizer, value: sgd}
  - {name: batch_size, value: 128}
  search: {samples: 4, seed: 1}
  stop: {iterations: 10}
  checkpoints: {every: 3, keepBest: 3}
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
          resources:
            requests: {cpu: 100m, memory: 256Mi}
