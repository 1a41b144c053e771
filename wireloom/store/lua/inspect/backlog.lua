-- For each line of one controller: its lane, its cluster, its depth and the seconds that its oldest job has waited.

local lines = {}
for _, lane in ipairs({'fresh', 'backlog'}) do
  for _, cluster in ipairs(call('ZRANGE', keys.turns(args.controller, lane), 0, -1)) do
    local line = keys.sub_queue(args.controller, lane, cluster)
    local since = call('ZRANGE', line, 0, 0, 'WITHSCORES')[2]
    if since then append(lines, {lane, cluster, call('ZCARD', line), tostring(now - since)}) end
  end
end
return lines
