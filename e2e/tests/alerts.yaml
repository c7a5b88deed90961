# For `promtool test rules`. chart.sh renders rules.json from the release "tuning" in the namespace "ml".
rule_files: [rules.json]
tests:
- name: a handover, routine outcomes and a short fault are quiet
  interval: 1m
  input_series:
  - {series: 'cultivar_leader{job="ml/tuning-operator", pod="a"}', values: 1x10 0x50}
  - {series: 'cultivar_leader{job="ml/tuning-operator", pod="b"}', values: 0x13 1x47}
  - {series: 'cultivar_passes_total{job="ml/tuning-operator", outcome="done"}', values: 0+60x60}
  - {series: 'cultivar_passes_total{job="ml/tuning-operator", outcome="stale"}', values: 0+60x60}
  - {series: 'cultivar_passes_total{job="ml/tuning-operator", outcome="refused"}', values: 0+60x60}
  - {series: 'cultivar_passes_total{job="ml/tuning-operator", outcome="failed"}', values: 0+600x5 3000x55}
  - {series: 'cultivar_agent_connections_total{job="ml/tuning-operator", outcome="admitted"}', values: 0+60x60}
  - {series: 'cultivar_agent_connections_total{job="ml/tuning-operator", outcome="refused"}', values: 0+6x10 60x50}
  - {series: 'cultivar_pass_duration_seconds_bucket{job="ml/tuning-operator", le="4.096"}', values: 0+95x60}
  - {series: 'cultivar_pass_duration_seconds_bucket{job="ml/tuning-operator", le="16.384"}', values: 0+100x60}
  - {series: 'cultivar_pass_duration_seconds_bucket{job="ml/tuning-operator", le="+Inf"}', values: 0+100x60}
  promql_expr_test:
  - expr: count_over_time(ALERTS{alertstate="firing"}[1h])
    eval_time: 1h
    exp_samples: []

- name: standbys alone, and then no pod at all, are no leader, whatever another release has
  interval: 1m
  input_series:
  - {series: 'cultivar_leader{job="ml/tuning-operator"}', values: 0x10}
  - {series: 'cultivar_leader{job="other/tuning-operator"}', values: 1x60}
  promql_expr_test:
  - expr: ALERTS
    eval_time: 6m
    exp_samples: &no-leader
    - {labels: 'ALERTS{alertname="CultivarHasNoLeader", alertstate="firing", namespace="ml", severity="critical"}', value: 1}
  - {expr: ALERTS, eval_time: 1h, exp_samples: *no-leader}

- name: lasting faults fire
  interval: 1m
  input_series:
  - {series: 'cultivar_leader{job="ml/tuning-operator"}', values: 1x60}
  - {series: 'cultivar_passes_total{job="ml/tuning-operator", outcome="done"}', values: 0+45x60}
  - {series: 'cultivar_passes_total{job="ml/tuning-operator", outcome="failed"}', values: 0+15x60}
  - {series: 'cultivar_agent_connections_total{job="ml/tuning-operator", outcome="refused"}', values: 0+6x60}
  - {series: 'cultivar_pass_duration_seconds_bucket{job="ml/tuning-operator", le="4.096"}', values: 0+80x60}
  - {series: 'cultivar_pass_duration_seconds_bucket{job="ml/tuning-operator", le="16.384"}', values: 0+100x60}
  - {series: 'cultivar_pass_duration_seconds_bucket{job="ml/tuning-operator", le="+Inf"}', values: 0+100x60}
  promql_expr_test:
  - expr: ALERTS
    eval_time: 35m
    exp_samples:
    - {labels: 'ALERTS{alertname="CultivarWritesFail", alertstate="firing", namespace="ml", severity="warning"}', value: 1}
    - {labels: 'ALERTS{alertname="CultivarPassesAreSlow", alertstate="firing", namespace="ml", severity="warning"}', value: 1}
    - {labels: 'ALERTS{alertname="CultivarRefusesAgents", alertstate="firing", namespace="ml", severity="warning"}', value: 1}
  alert_rule_test:
  - alertname: CultivarWritesFail
    eval_time: 35m
    exp_alerts:
    - exp_labels: {namespace: ml, severity: warning}
      exp_annotations:
        summary: The API server leaves the operator's writes unanswered.
        description: 25% of passes fail. The operator's log has the errors.
