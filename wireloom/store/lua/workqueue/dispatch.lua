-- uses: queue, dispatch_gates, dispatch/batches, rollouts/routes
-- Move work items from sub-queues to new batches, unless another scheduler has acted since the snapshot.
-- Returns each request's ticket and work items.

if tonumber(call('GET', keys.turn) or 0) ~= args.turn then return false end
for _, request in ipairs(args.requests) do
  if not may_run(request.controller) or is_paused(request.cluster) then return false end
  if request.revision ~= revision_for(request.controller, request.cluster) then return false end
end

local function group_size(item)
  return tonumber(call('GET', keys.isolated(item)) or 0)
end

local function take(sub_queue, size)
  local heads, items, is_isolated = call('ZRANGE', sub_queue, 0, size - 1), {}, false
  local suspects = call_for(heads, 'SMISMEMBER', keys.suspects)
  for i, suspect in ipairs(suspects) do
    if suspect == 0 or i == 1 then items[i] = heads[i] end
    if suspect == 1 then  -- A suspect runs alone, as it may have killed a worker.
      local group = i == 1 and group_size(heads[1]) or 0
      is_isolated = group > 0
      for j = 2, math.min(group, #heads) do  -- Very many suspects first run in groups.
        if suspects[j] == 0 or group_size(heads[j]) < 2 then break end
        items[j] = heads[j]
      end
      break
    end
  end
  return items, items[1] and tonumber(call('ZSCORE', sub_queue, items[1])), is_isolated
end

local batches = {}
for i, request in ipairs(args.requests) do
  local sub_queue = keys.sub_queue(request.controller, request.lane, request.cluster)
  local turns = keys.turns(request.controller, request.lane)
  local items, since, is_isolated = take(sub_queue, request.size)
  if is_isolated then  -- See workqueue/allowances.py. It is allowed no more threads than it has keys.
    request.ticket = request.ticket:gsub('%.%d+', '.' .. math.min(#items, request.threads), 1) .. '.isolated'
  end
  batches[i] = {request.ticket, items}
  if #items > 0 then
    call('ZREMRANGEBYRANK', sub_queue, 0, #items - 1)
    local lease = {controller = request.controller, lane = request.lane, cluster = request.cluster, since = since}
    open_batch(request.ticket, lease, items, args.lease_seconds)
  end
  local turn = call('INCR', keys.turn)
  if call('EXISTS', sub_queue) == 1 then
    call('ZADD', turns, turn, request.cluster)
  else
    call('ZREM', turns, request.cluster)
  end
end
return batches
