{{- /*
Helm never upgrades what is in a chart's crds/ folder, so the CRDs are templates. They outlive the release, because
deleting one deletes every Experiment. definitions/ is a generated copy of deploy/crds: Flux would drop a link to it.
*/}}
{{- if .Values.crds.install }}
{{- $files := .Files.Glob "definitions/*.yaml" }}
{{- if not $files }}
{{- fail "definitions/ holds no CRDs: copy those of deploy/crds there" }}
{{- end }}
{{- range $path, $_ := $files }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := merge $crd.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
