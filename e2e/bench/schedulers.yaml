# What schedulers.sh runs. It adds the name, the seed, the scheduler and the number of samples.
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
  - {name: train_examples, value: 20000}
  parallelism: 2
  stop: {iterations: 12}
  checkpoints: {every: 0}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/cultivar-trainer:dev
          command: [cultivar-trainer]
          env: [{name: OMP_NUM_THREADS, value: "1"}]
