# A patch to Argo CD's ConfigMap argocd-cm, which tells it an Experiment's health. See docs/gitops.md.
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data:
  resource.customizations.health.cultivar.dev_Experiment: |
    local status = obj.status
    if status == nil or status.phase == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator to see this spec"}
    end
    local health = {Succeeded = "Healthy", Suspended = "Suspended", Failed = "Degraded"}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stuck" and condition.status == "True" then
        -- These often pass by themselves, as when an autoscaler adds a node. Degraded would fail the sync.
        local waits = {Unschedulable = true, QuotaExceeded = true, SourceRunning = true}
        return {status = waits[condition.reason] and "Progressing" or "Degraded", message = status.message}
      end
    end
    return {status = health[status.phase] or "Progressing", message = status.message}
