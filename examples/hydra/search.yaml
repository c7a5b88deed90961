# A search over a Hydra script that is not changed: overrides go in, and printed scores and last.pt come out.
# The image is yours to build: it needs PyTorch, Hydra, train.py and config.yaml. See docs/hydra.md.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: hydra-search}
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 1e-4, max: 0.3, log: true}}
  - {name: width, choice: [32, 64, 128]}
  - {name: epochs, value: 9}
  search: {samples: 8, seed: 1}
  parallelism: 2
  metrics: {stdout: {}, step: epoch}
  checkpoints: {files: [last.pt]}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    template:
      spec:
        containers:
        - name: trainer
          image: registry.example.com/hydra-search:1
          command: [python, /app/train.py]
          args:
          - optimizer.lr=${params.lr}
          - model.width=${params.width}
          - epochs=${params.epochs}
          - hydra.run.dir=.
