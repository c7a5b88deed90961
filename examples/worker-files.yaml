# Two ranks write files under the same relative paths. Each runs in a folder of its own, which reaches the store as
# <trial>/worker_<rank>/ together with its stdout and stderr.
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: worker-files}
spec:
  stop: {iterations: 3}
  artifacts: {exclude: ["scratch/**"]}
  storage:
    pvc: {claimName: checkpoints}
  workers:
    replicas: 2
    template:
      spec:
        containers:
        - name: trainer
          image: localhost/busybox:dev
          command:
          - sh
          - -euc
          - |
            epoch=$CULTIVAR_ITERATION
            mkdir -p plots scratch
            while true; do
              epoch=$((epoch + 1))
              echo "rank $RANK, epoch $epoch" | tee scratch/data
              gzip <scratch/data >"plots/$epoch.gz"
              cultivar-agent report epoch="$epoch" || exit $(($? != 3))
            done
