# Population based training on Fashion-MNIST: four trials, each a two-pod DDP job.
# Every second epoch the worst trial takes over the best one's weights and optimizer state, with mutated parameters.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: fashion-pbt
  namespace: default
spec:
  # On a validation split. The trainer also reports test_accuracy, which nothing is ranked by.
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 0.0015, max: 0.008, log: true}}
  - {name: weight_decay, float: {min: 0.01, max: 0.2, log: true}}
  - {name: dropout, float: {min: 0, max: 0.15}}
  - {name: batch_size, choice: [250, 500]}
  - {name: hidden, choice: [192, 256], mutable: false}  # it shapes the model, so a clone takes its donor's
  - {name: model, value: mlp}
  - {name: schedule, value: cosine}
  - {name: epochs, value: 14}                           # the length of the schedule
  search: {samples: 4, seed: 1}
  scheduler:
    pbt: {interval: 2}
  parallelism: 4
  stop: {iterations: 14}
  checkpoints: {every: 2, keepBest: 1}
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
