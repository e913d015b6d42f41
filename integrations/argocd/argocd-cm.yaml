# Argo CD's health checks for Tide's kinds. Merge them into its settings:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.yaml
#
# A suspended or stale Reflex counts as Healthy, with a message, since any other state holds up later sync waves.
data:
  resource.customizations.health.tide.dev_Reflex: &health |
    local status = obj.status or {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        if condition.status == "False" then
          return { status = "Degraded", message = condition.message }
        elseif condition.status == "True" then
          return { status = "Healthy", message = status.suspended and "suspended" or status.attention or condition.message }
        end
      end
    end
    return { status = "Progressing", message = status.message or "waiting for the operator" }
  resource.customizations.health.tide.dev_Intake: *health
  resource.customizations.health.tide.dev_ReflexRequest: *health
