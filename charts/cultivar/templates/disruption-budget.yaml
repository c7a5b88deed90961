{{- if gt (int .Values.operator.replicas) 1 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
spec:
  minAvailable: 1
  # An operator that can't start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "cultivar.selector" . | nindent 6 }}
{{- end }}
