apiVersion: v1
kind: Service
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
spec:
  # Agents reach a new operator as soon as it listens, without waiting for the probe to notice.
  publishNotReadyAddresses: true
  selector: {{- include "cultivar.selector" . | nindent 4 }}
  ports:
  - {name: agents, port: 7070, targetPort: agents}
