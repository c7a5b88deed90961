# The most from 100 epochs: ASHA pauses trials and promotes the best, and a rule stops those that overfit or diverge.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: early-stopping
  namespace: default
spec:
  objective: {metric: accuracy, mode: Maximize, goal: 0.9}
  parameters:
  - {name: optimizer, choice: [sgd, adamw]}
  - {name: lr, float: {min: 1e-4, max: 0.3, log: true}}
  - {name: momentum, float: {min: 0, max: 0.95}, when: "optimizer == 'sgd'"}
  - {name: hidden, int: {min: 32, max: 512, step: 32}}
  search: {algorithm: Auto, samples: 100, seed: 1}
  scheduler:
    asha: {gracePeriod: 1, reductionFactor: 3, promote: true}
  parallelism: 2
  stop:
    iterations: 9
    totalIterations: 100
    when: ["loss > 1.5 * train_loss", "isNaN(loss)"]
    experimentTime: 30m
  checkpoints: {keepTrials: 3}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/cultivar-trainer:dev
          command: [cultivar-trainer]
