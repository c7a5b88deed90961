# Checkpoints of several files on S3, saved only when the loss improves and uploaded while training goes on.
# Each trial keeps its two best, and only the best two trials keep any. status.best.checkpoint names the winner:
#
#   ./dev exec rclone ls minio:checkpoints/default/s3-checkpoints
apiVersion: cultivar.dev/v1alpha1
kind: Experiment
metadata: {name: s3-checkpoints}
spec:
  objective: {metric: loss, mode: Minimize}
  parameters:
  - {name: floor, grid: [10, 20, 30]}
  stop: {iterations: 8}
  checkpoints: {onImprovement: true, keepBest: 2, keepTrials: 2}
  storage:
    s3: {bucket: checkpoints, endpoint: "http://minio.default.svc:9000", region: us-east-1, secretName: minio}
  workers:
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
            state=$(mktemp -d)
            [ -z "${CULTIVAR_RESTORE_DIR:-}" ] || cp -R "$CULTIVAR_RESTORE_DIR/." "$state"
            while true; do
              epoch=$((epoch + 1))
              for model in generator discriminator; do
                mkdir -p "$state/$model"
                echo "$epoch" | tee -a "$state/$model/weights" >>"$state/$model/optimizer"
              done
              # It overfits after the fifth epoch.
              loss=$((PARAM_floor + (epoch - 5) * (epoch - 5)))
              cultivar-agent report --checkpoint "$state" loss="$loss" || exit $(($? != 3))
            done
