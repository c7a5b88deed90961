# The defaults name the local cluster's images. For another cluster, push what `./dev images` writes and name it here.
image:
  # Holds cultivar-operator and cultivar-agent. It may end in a path: registry.example.com/ml.
  registry: localhost
  tag: dev
  pullPolicy: IfNotPresent
  # Names of Secrets. The agent's image is pulled by every worker pod, so they must exist in each namespace that runs
  # Experiments, as well as in the release's.
  pullSecrets: []
  # What those two images are built for. The operator, workers and helpers keep to such nodes. Empty: any node.
  architectures: [amd64]

# The only namespace whose Experiments are run, and in which the operator has rights. Empty: every namespace.
watchNamespace: ""

crds:
  # Turn this off for all but one release in a cluster, or if you apply deploy/crds yourself.
  install: true

# <release>-view and <release>-edit, for people.
roles:
  create: true
  # Adds them to the built-in view, edit and admin. It has no effect with watchNamespace.
  aggregate: true

# Limits who can call the operator. Both lists hold NetworkPolicy peers.
networkPolicy:
  enabled: true
  # Callers of the agents' port besides worker pods. Workers with hostNetwork need an ipBlock for their nodes.
  agentsFrom: []
  # Callers of /metrics. Empty: anyone.
  metricsFrom: []

# The first two need the Prometheus operator's CRDs.
monitoring:
  podMonitor: false
  # A PrometheusRule with alerts.
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # Added to all three. kube-prometheus-stack looks for {release: <its own name>}.
  labels: {}

operator:
  # A whole reference, such as one with a digest, in place of image.registry and image.tag.
  image: ""
  # One leads and the others stand by. More than one also get a PodDisruptionBudget.
  replicas: 2
  # A RUST_LOG filter.
  logLevel: warn,cultivar_operator=info
  # json or text.
  logFormat: json
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  # Any user but root will do.
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

agent:
  # A whole reference, as for the operator. Pods that exist keep the agent that they have.
  image: ""
