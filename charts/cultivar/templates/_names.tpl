{{/* The name of the operator's objects. Helm caps a release's name at 53 characters, so this fits a DNS label. */}}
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

{{/* Takes the context and "operator" or "agent". */}}
{{- define "cultivar.image" -}}
{{- $values := (first .).Values }}
{{- $tag := kindIs "string" $values.image.tag | ternary $values.image.tag (int64 $values.image.tag) }}
{{- (get $values (last .)).image | default (printf "%s/cultivar-%s:%v" (trimSuffix "/" $values.image.registry) (last .) $tag) | quote }}
{{- end }}

{{/* Roles reach as far as the operator looks: "ClusterRole", or "Role" in the watched namespace. */}}
{{- define "cultivar.roleKind" -}}
{{ if not .Values.watchNamespace }}Cluster{{ end }}Role
{{- end }}

{{- define "cultivar.roleNamespace" -}}
{{ with .Values.watchNamespace }}namespace: {{ quote . }}{{ end }}
{{- end }}
