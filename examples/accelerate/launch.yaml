# Each trial is `accelerate launch` in two pods. It needs every one of these flags, on CPUs too.
# The image is yours to build: it needs Accelerate, the `cultivar` package and train.py. See docs/accelerate.md.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: accelerate-launch}
spec:
  objective: {metric: accuracy, mode: Maximize}
  parameters:
  - {name: lr, float: {min: 1e-3, max: 0.3, log: true}}
  - {name: epochs, value: 10}
  search: {samples: 4, seed: 1}
  parallelism: 2
  storage:
    pvc: {claimName: checkpoints}
  workers:
    replicas: 2
    launcher: External
    template:
      spec:
        containers:
        - name: trainer
          image: registry.example.com/accelerate-launch:1
          command:
          - accelerate
          - launch
          - --multi_gpu
          - --num_machines=$(PET_NNODES)
          - --num_processes=$(WORLD_SIZE)
          - --machine_rank=$(GROUP_RANK)
          - --main_process_ip=$(MASTER_ADDR)
          - --main_process_port=$(MASTER_PORT)
          - /app/train.py
