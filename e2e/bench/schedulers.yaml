# What schedulers.sh and promotion.sh run. They add the name, the seed and the scheduler.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: schedulers
  namespace: default
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 1e-4, max: 1, log: true}}
  - {name: momentum, float: {min: 0.5, max: 0.99}}
  - {name: weight_decay, float: {min: 1e-6, max: 1e-2, log: true}}
  - {name: dropout, float: {min: 0, max: 0.5}}
  - {name: optimizer, value: sgd}
  - {name: hidden, value: 64}
  - {name: batch_size, value: 64}
  - {name: train_examples, value: 8000}
  search: {samples: 8}
  parallelism: 1
  stop: {iterations: 16}
  checkpoints: {every: 0, onImprovement: true}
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
          env: [{name: OMP_NUM_THREADS, value: "1"}]
