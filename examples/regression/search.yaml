# A regression on a table, with no code and no image of your own:
#
#   kubectl cultivar run examples/regression/search.yaml --code examples/regression --watch
#   kubectl cultivar best throws --download model
#   python examples/regression/predict.py model examples/regression/throws.csv
#
# throws.csv is simulated: how many metres a ball flies through the air. For your own file, change the first four parameters.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata:
  name: throws
  namespace: default
spec:
  objective: {metric: mae, mode: Minimize}
  parameters:
  - {name: data, value: throws.csv}
  - {name: target, value: distance}
  - {name: categorical, value: [ball]}
  - {name: ignore, value: [throw]}
  - {name: test_fraction, value: 0.1}
  - {name: lr, float: {min: 0.0003, max: 0.03, log: true}}
  - {name: weight_decay, float: {min: 0.00001, max: 0.1, log: true}}
  - {name: hidden, choice: [32, 128]}
  - {name: layers, int: {min: 1, max: 3}}
  - {name: batch_size, value: 32}
  - {name: gradient_clip, value: 1}
  - {name: warmup_steps, value: 30}
  - {name: schedule, value: cosine}
  - {name: epochs, value: 40}
  search: {samples: 8, algorithm: Auto, seed: 1}
  parallelism: 2
  stop:
    # It has learnt the training rows by heart.
    when: ["iteration >= 10 && mae > 2.0 * train_mae"]
  checkpoints: {every: 1, keepBest: 1}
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
          resources:
            requests: {cpu: 100m, memory: 256Mi}
