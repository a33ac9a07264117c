local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready, conditions.Stalled

-- While Ebbtide holds off, the other conditions are stale or come from the tool that it replaces.
if conditions.HoldingOff ~= nil and conditions.HoldingOff.status == "True" then
  return { status = "Suspended", message = conditions.HoldingOff.message }
end
-- This reads the condition's own generation, because the status of a paused object keeps the
-- generation of its last full reconcile. Some other projects' CRDs drop that field.
local generation = obj.metadata.generation
if ready == nil or (ready.observedGeneration or generation) ~= generation then
  return { status = "Progressing", message = "Waiting for Ebbtide" }
end
if stalled ~= nil and stalled.status == "True" then
  local is_meant = stalled.reason == "Paused" or stalled.reason == "HoldingOff"
  return { status = is_meant and "Suspended" or "Degraded", message = stalled.message }
end
if ready.status ~= "True" then
  return { status = "Progressing", message = ready.message }
end
if obj.spec ~= nil and obj.spec.suspend == true then
  return { status = "Suspended", message = ready.message }
end
return { status = "Healthy", message = ready.message }
