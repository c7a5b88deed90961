apiVersion: apps/v1
kind: Deployment
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
spec:
  replicas: 1
  # A new pod is ready only once it holds the Lease, so a rolling update would wait for ever.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "cultivar.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cultivar.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.operator.podAnnotations }}
    spec:
      serviceAccountName: {{ include "cultivar.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick .Values.operator "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
      - name: operator
        image: {{ .Values.operator.image | quote }}
        imagePullPolicy: {{ .Values.operator.imagePullPolicy }}
        command: [cultivar-operator]
        args:
        - --agent-image
        - {{ .Values.agent.image | quote }}
        - --agent-image-pull-policy
        - {{ .Values.agent.imagePullPolicy }}
        - --advertise
        - {{ include "cultivar.name" . }}.{{ .Release.Namespace }}.svc:7070
        - --lease
        - {{ include "cultivar.name" . }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: RUST_LOG, value: {{ .Values.operator.logLevel | quote }}}
        ports:
        - {name: agents, containerPort: 7070}
        readinessProbe:
          tcpSocket: {port: agents}
          periodSeconds: 1
        resources: {{ toJson .Values.operator.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
