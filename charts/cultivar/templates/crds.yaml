{{- /*
Helm never upgrades what is in a chart's crds/ folder, so the CRDs are templates. They outlive the release, because
deleting one deletes every Experiment. definitions/ links to deploy/crds, and `helm package` copies what it finds there.
*/}}
{{- if .Values.crds.install }}
{{- $files := .Files.Glob "definitions/*.yaml" }}
{{- if not $files }}
{{- fail "definitions/ holds no CRDs: it must be a symbolic link to deploy/crds" }}
{{- end }}
{{- range $path, $_ := $files }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := merge $crd.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
