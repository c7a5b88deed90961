# The default images are those of the local cluster. For another one, push what `./dev images` writes and name it here.
operator:
  image: localhost/cultivar-operator:dev
  imagePullPolicy: IfNotPresent
  imagePullSecrets: []
  # A RUST_LOG filter.
  logLevel: warn,cultivar_operator=info
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# An init container of every worker pod. It is pulled with the imagePullSecrets of the Experiment's pod template.
agent:
  image: localhost/cultivar-agent:dev
  imagePullPolicy: IfNotPresent
