-- What may be dispatched, given the pauses, the scope and leader election. Other keys stay in their sub-queues.

local known_gates
local function gates()
  if not known_gates then
    local texts = call('HMGET', keys.meta, 'pauses', 'only', 'routes', 'opens_at')
    known_gates = {
      pauses = decode(texts[1]) or NONE, only = set_of(decode(texts[2])), routes = texts[3],
      opens_at = tonumber(texts[4]) or math.huge,
    }
  end
  return known_gates
end

local function pauses()
  return gates().pauses
end

local function is_paused(cluster)
  return pauses()['cluster/' .. cluster]
end

local function may_run(controller)
  return not (pauses().all or pauses()['controller/' .. controller])
    and call('HEXISTS', keys.ceded, controller) == 0
    and (tonumber(call('HGET', keys.handovers, controller)) or 0) <= now
end

local function is_left_out(cluster)
  return next(gates().only) and not gates().only[cluster]
end

local function left_out_clusters()
  local others = {}
  for _, cluster in ipairs(next(gates().only) and call('HKEYS', keys.clusters) or NONE) do
    if is_left_out(cluster) and not is_paused(cluster) then append(others, cluster) end
  end
  for target in pairs(pauses()) do
    local cluster = target:match('^cluster/(.+)')
    if cluster and is_registered(cluster) then append(others, cluster) end
  end
  return others
end
