# Population based training of this trainer, once `./dev image` has built its image.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: spirals
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 0.0003, max: 0.03, log: true}}
  - {name: batch_size, choice: [100, 250]}
  - {name: width, choice: [32, 64], mutable: false}  # it shapes the model, so a clone takes its donor's
  search: {samples: 4, seed: 1}
  scheduler:
    pbt: {interval: 2}
  stop: {iterations: 8}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    reuse: Process
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/spirals:dev
          command: [spirals]  # the name in Cargo.toml
          resources:
            requests: {cpu: 100m, memory: 256Mi}
