{{- /* It has every ready replica behind it. A standby refuses agents at once, and they call until they get the leader. */ -}}
apiVersion: v1
kind: Service
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
spec:
  selector: {{- include "cultivar.selector" . | nindent 4 }}
  ports:
  - {name: agents, port: 7070, targetPort: agents}
  - {name: metrics, port: 8080, targetPort: metrics}
