{{- $name := include "cultivar.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "cultivar.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  # A standby counts as ready, so a new pod is there to take the Lease when the old leader gives it up.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "cultivar.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "cultivar.labels" . | fromYaml) (.Values.operator.podLabels | default dict) | toJson }}
      annotations: {{ toJson .Values.operator.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {{ toJson .Values.operator.podSecurityContext }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      {{- with include "cultivar.affinity" . | fromJson }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- range $field, $value := pick .Values.operator "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {{- include "cultivar.selector" . | nindent 12 }}
      containers:
      - name: operator
        image: {{ include "cultivar.image" (list . "operator") }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [cultivar-operator]
        args:
        - --agent-image
        - {{ include "cultivar.image" (list . "agent") }}
        - --agent-image-pull-policy={{ .Values.image.pullPolicy }}
        {{- range .Values.image.pullSecrets }}
        - {{ print "--agent-image-pull-secret=" . | quote }}
        {{- end }}
        {{- with .Values.watchNamespace }}
        - --watch-namespace={{ . }}
        {{- end }}
        - --advertise={{ $name }}.{{ .Release.Namespace }}.svc:7070
        - --lease={{ $name }}
        - --tls-secret={{ $name }}
        - --log-format={{ .Values.operator.logFormat }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: RUST_LOG, value: {{ .Values.operator.logLevel | quote }}}
        - {name: CULTIVAR_ARCHITECTURES, value: {{ join "," .Values.image.architectures | quote }}}
        ports:
        - {name: agents, containerPort: 7070}
        - {name: metrics, containerPort: 8080}
        # Takes a frozen replica out of the Service, where its kernel would go on accepting agents.
        readinessProbe:
          httpGet: {path: /healthz, port: metrics}
          periodSeconds: 2
          timeoutSeconds: 3
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        resources: {{ toJson .Values.operator.resources }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
          readOnlyRootFilesystem: true
