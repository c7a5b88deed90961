{{/* The name of every object but the CRDs. Helm caps a release's name at 53 characters, so this fits a DNS label. */}}
{{- define "cultivar.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "cultivar.selector" -}}
app.kubernetes.io/name: cultivar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "cultivar.labels" -}}
{{ include "cultivar.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "cultivar.metadata" -}}
name: {{ include "cultivar.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "cultivar.labels" . | nindent 2 }}
{{- end }}
