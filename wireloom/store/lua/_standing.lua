-- uses: base
-- What the installation may run. Other keys stay in their lines.

local pauses = decode(call('HGET', key('meta'), 'pauses')) or NONE
local function is_paused(controller, cluster)
  return pauses.all or pauses['controller/' .. (controller or '')] or pauses['cluster/' .. (cluster or '')]
end

local function may_run(controller)
  return not is_paused(controller)
    and call('HEXISTS', key('ceded'), controller) == 0
    and (tonumber(call('HGET', key('handovers'), controller)) or 0) <= now
end

local function left_out_clusters()
  local only, others = set_of(decode(call('HGET', key('meta'), 'only'))), {}
  for _, cluster in ipairs((next(only) or next(pauses)) and call('HKEYS', key('clusters')) or NONE) do
    if (next(only) and not only[cluster]) or is_paused(nil, cluster) then append(others, cluster) end
  end
  return others
end
