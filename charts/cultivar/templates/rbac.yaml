{{- $name := include "cultivar.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
rules:
- {apiGroups: [cultivar.dev], resources: [experiments], verbs: [list, watch, patch]}
- {apiGroups: [cultivar.dev], resources: [experiments/status, experiments/finalizers], verbs: [update]}
# Adopting a Trial that a person applied changes its owner, for which some clusters demand the right to delete it.
- {apiGroups: [cultivar.dev], resources: [trials], verbs: [list, watch, create, update, delete]}
- {apiGroups: [cultivar.dev], resources: [trials/status], verbs: [update]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
# Only an Event tells why a pod's volume doesn't mount.
- {apiGroups: [""], resources: [events], verbs: [list]}
# Agents prove which pod they are with a token.
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "cultivar.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
rules:
# RBAC can't limit a create to one name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
