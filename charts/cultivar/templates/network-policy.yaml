{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "cultivar.selector" . | nindent 6 }}
  # Egress is left alone: the operator calls only the API server, whose address no portable rule can name.
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: 7070}]
    from:
    - podSelector:
        matchExpressions: [{key: cultivar.dev/group, operator: Exists}]
      {{- with .Values.watchNamespace }}
      namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}
      {{- else }}
      namespaceSelector: {}
      {{- end }}
    {{- range .Values.networkPolicy.agentsFrom }}
    - {{ toJson . }}
    {{- end }}
  - ports: [{port: 8080}]
    {{- with .Values.networkPolicy.metricsFrom }}
    from: {{ toJson . }}
    {{- end }}
{{- end }}
