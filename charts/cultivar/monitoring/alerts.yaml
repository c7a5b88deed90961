# A Prometheus rule file. The chart puts its release's job and namespace in place of the usual ones.
groups:
- name: cultivar
  rules:
  - alert: CultivarHasNoLeader
    expr: absent(cultivar_leader{job="cultivar-system/cultivar-operator"} == 1)
    for: 5m
    labels: {severity: critical, namespace: "cultivar-system"}
    annotations:
      summary: No replica of the operator leads, or none can be scraped.
      description: No trial is started, and no scheduler decides. See the operator's pods and their logs.
  - alert: CultivarWritesFail
    expr: |
      sum(rate(cultivar_passes_total{job="cultivar-system/cultivar-operator", outcome="failed"}[5m]))
        / sum(rate(cultivar_passes_total{job="cultivar-system/cultivar-operator"}[5m])) > 0.1
    for: 15m
    labels: {severity: warning, namespace: "cultivar-system"}
    annotations:
      summary: The API server leaves the operator's writes unanswered.
      description: "{{ $value | humanizePercentage }} of passes fail. The operator's log has the errors."
  - alert: CultivarPassesAreSlow
    expr: |
      histogram_quantile(0.9,
        sum by (le) (rate(cultivar_pass_duration_seconds_bucket{job="cultivar-system/cultivar-operator"}[5m]))) > 4.096
    for: 15m
    labels: {severity: warning, namespace: "cultivar-system"}
    annotations:
      summary: Over a tenth of the operator's passes take more than 4 s.
      description: Trials wait for its decisions. See the API server's latency, slow admission webhooks and the operator's CPU.
  - alert: CultivarRefusesAgents
    expr: |
      sum(rate(cultivar_agent_connections_total{job="cultivar-system/cultivar-operator", outcome="refused"}[5m])) > 0
    for: 30m
    labels: {severity: warning, namespace: "cultivar-system"}
    annotations:
      summary: The operator has been refusing callers on the agents' port for half an hour.
      description: A worker that is refused holds its GPUs and gets no trial. The operator's log says why.
