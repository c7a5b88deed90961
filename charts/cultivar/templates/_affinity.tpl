{{/* operator.affinity as JSON, kept to image.architectures. A node need match only one term, so each gets the rule. */}}
{{- define "cultivar.affinity" -}}
{{- $affinity := .Values.operator.affinity | default dict | deepCopy }}
{{- with .Values.image.architectures }}
{{- $rule := dict "key" "kubernetes.io/arch" "operator" "In" "values" . }}
{{- $nodes := $affinity.nodeAffinity | default dict }}
{{- $terms := ($nodes.requiredDuringSchedulingIgnoredDuringExecution).nodeSelectorTerms | default (list dict) }}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $rule) }}
{{- end }}
{{- $_ := set $nodes "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- $_ := set $affinity "nodeAffinity" $nodes }}
{{- end }}
{{- toJson $affinity }}
{{- end }}
