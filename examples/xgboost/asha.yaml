# ASHA over boosted trees. An iteration is ten rounds.
# The image is yours to build: it needs XGBoost, the `cultivar` package and train.py. See docs/xgboost.md.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: xgboost-asha}
spec:
  objective: {metric: valid/logloss, mode: Minimize}
  parameters:
  - {name: booster.eta, float: {min: 0.01, max: 0.5, log: true}}
  - {name: booster.max_depth, int: {min: 2, max: 8}}
  search: {algorithm: Auto, samples: 20, seed: 1}
  scheduler:
    asha: {gracePeriod: 1, reductionFactor: 3, promote: true}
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
          image: registry.example.com/xgboost-asha:1
          command: [python, /app/train.py]
