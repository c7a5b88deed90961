{{- /* `helm upgrade --reuse-values` from 0.1.0 brings no defaults for these. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $metadata := include "cultivar.metadata" . | fromYaml | merge (dict "labels" (deepCopy ($monitoring.labels | default dict))) }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels: {{- include "cultivar.selector" . | nindent 6 }}
  podMetricsEndpoints: [{port: metrics}]
{{- end }}
{{- if $monitoring.rules }}
{{- /* The job is what the Prometheus operator calls a PodMonitor's. */}}
{{- $job := printf "%s/%s" .Release.Namespace (include "cultivar.name" .) }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | replace (quote "cultivar-system/cultivar-operator") (quote $job) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec: {{- $rules | replace (quote "cultivar-system") (quote .Release.Namespace) | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" (print .Release.Name "-dashboard")) $metadata (dict "labels" (dict "grafana_dashboard" "1")) | toJson }}
data:
  cultivar.json: | {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
