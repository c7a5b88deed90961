# The local cluster's two stores. start.sh fills in the @NAMES@.
apiVersion: v1
kind: PersistentVolume
metadata: {name: checkpoints}
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 100Gi}
  claimRef: {namespace: default, name: checkpoints}
  hostPath: {path: "@STATE@/volumes/checkpoints"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: checkpoints}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}
  volumeName: checkpoints
---
apiVersion: v1
kind: Secret
metadata: {name: minio}
stringData:
  AWS_ACCESS_KEY_ID: "@MINIO_USER@"
  AWS_SECRET_ACCESS_KEY: "@MINIO_PASSWORD@"
---
apiVersion: v1
kind: Service
metadata: {name: minio}
spec:
  ports: [{name: s3, port: 9000}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: minio
  labels: {kubernetes.io/service-name: minio}
addressType: IPv4
endpoints: [{addresses: ["@BRIDGE@"]}]
ports: [{name: s3, port: 9000}]
