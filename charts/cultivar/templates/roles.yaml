{{- if .Values.roles.create }}
{{- $aggregate := and .Values.roles.aggregate (not .Values.watchNamespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ include "cultivar.roleKind" . }}
metadata:
  name: {{ .Release.Name }}-view
  {{- include "cultivar.roleNamespace" . | nindent 2 }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
    {{- if $aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
- {apiGroups: [cultivar.dev], resources: [experiments, trials], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
---
# Creating an Experiment amounts to creating pods, so the built-in edit and admin gain no power by this.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ include "cultivar.roleKind" . }}
metadata:
  name: {{ .Release.Name }}-edit
  {{- include "cultivar.roleNamespace" . | nindent 2 }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
    {{- if $aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- end }}
rules:
- apiGroups: [cultivar.dev]
  resources: [experiments, trials]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- {apiGroups: [""], resources: [events, pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
# The plugin reads the store through a pod's agent. Over a WebSocket, an exec begins as a get.
- {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
{{- end }}
