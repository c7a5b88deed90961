{{- $name := include "cultivar.name" . }}
{{- $kind := include "cultivar.roleKind" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) | toJson -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
---
# Wherever Experiments run.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- include "cultivar.roleNamespace" . | nindent 2 }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
rules:
- {apiGroups: [cultivar.dev], resources: [experiments], verbs: [list, watch, patch]}
- {apiGroups: [cultivar.dev], resources: [experiments/status, experiments/finalizers], verbs: [update]}
# Adopting a Trial that a person applied changes its owner, for which some clusters demand the right to delete it.
- {apiGroups: [cultivar.dev], resources: [trials], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [cultivar.dev], resources: [trials/status], verbs: [update]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
# Only an Event tells why a pod's volume doesn't mount.
- {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- include "cultivar.roleNamespace" . | nindent 2 }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: {{ $subjects }}
---
# Agents prove which pod they are with a token. A TokenReview has no namespace, and shows nothing without a token.
{{- $reviews := printf "%s:%s:token-reviews" $name .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $reviews }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
rules:
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $reviews }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $reviews }}}
subjects: {{ $subjects }}
---
# In its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
rules:
# RBAC can't limit a plain create to one name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
# Its TLS key, which it creates by an apply.
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leader}
subjects: {{ $subjects }}
