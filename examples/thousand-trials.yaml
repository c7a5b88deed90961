# A grid of 1,000 small trials, 256 at once, on 16 GPUs. A process goes from one trial to the next, and a trial that
# overfits is stopped. Trials save only when they end or are interrupted: if the allocation is taken away, apply this
# file again, on any cluster that has the claim, and each goes on where it was.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: thousand-trials}
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, grid: [1e-4, 2e-4, 3e-4, 5e-4, 1e-3, 2e-3, 3e-3, 5e-3, 1e-2, 2e-2]}
  - {name: weight_decay, grid: [0, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1], type: Float}
  - {name: hidden, grid: [16, 24, 32, 48, 64, 96, 128, 192, 256, 384]}
  parallelism: 256
  stop:
    iterations: 50
    when: ["loss > 1.5 * train_loss"]
  checkpoints: {every: 0, period: 0s}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    trialsPerGroup: 16
    reuse: Process
    template:
      spec:
        containers:
        - name: trainer
          image: registry.example.com/cultivar-trainer-cuda:0.2.0
          command: [cultivar-trainer]
          resources:
            requests: {cpu: 16, memory: 32Gi} # for all sixteen trials of the pod
            limits: {nvidia.com/gpu: 1}
