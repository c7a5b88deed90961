# ASHA over a LoRA fine-tune. An iteration is one evaluation, and a checkpoint holds the adapter but not the model.
# The image is yours to build: it needs Transformers, PEFT, Accelerate, `cultivar` and train.py. See docs/transformers.md.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: transformers-asha}
spec:
  objective: {metric: eval_loss, mode: Minimize}
  parameters:
  - {name: lr, float: {min: 1e-5, max: 1e-2, log: true}}
  - {name: rank, choice: [4, 8, 16]}
  search: {algorithm: Auto, samples: 12, seed: 1}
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
          image: registry.example.com/transformers-asha:1
          command: [python, /app/train.py]
