-- uses: base
-- What the installation may run. Other keys stay in their lines.

local function may_run(controller)
  return call('HEXISTS', key('ceded'), controller) == 0
    and (tonumber(call('HGET', key('handovers'), controller)) or 0) <= now
end

local function left_out_clusters()
  local only, others = set_of(decode(call('HGET', key('meta'), 'only'))), {}
  for _, cluster in ipairs(next(only) and call('HKEYS', key('clusters')) or NONE) do
    if not only[cluster] then others[#others + 1] = cluster end
  end
  return others
end
