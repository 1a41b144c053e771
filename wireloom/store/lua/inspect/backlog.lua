-- Each sub-queue of one controller: its lane, cluster and depth, and how long its oldest work item has waited.

local sub_queues = {}
for _, lane in ipairs({'fresh', 'backlog'}) do
  for _, cluster in ipairs(call('ZRANGE', keys.turns(args.controller, lane), 0, -1)) do
    local sub_queue = keys.sub_queue(args.controller, lane, cluster)
    local since = call('ZRANGE', sub_queue, 0, 0, 'WITHSCORES')[2]
    if since then append(sub_queues, {lane, cluster, call('ZCARD', sub_queue), tostring(now - since)}) end
  end
end
return sub_queues
