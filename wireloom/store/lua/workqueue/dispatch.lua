-- uses: queue, dispatch_gates
-- Move jobs from their lines to tickets, unless another scheduler has acted since the survey.

if tonumber(call('GET', keys.turn) or 0) ~= args.turn then return false end
for _, offer in ipairs(args.offers) do
  if not may_run(offer.controller) or is_paused(offer.cluster) then return false end
end

local function take(line, size)
  local heads, jobs = call('ZRANGE', line, 0, size - 1), {}
  for i, suspect in ipairs(call_for(heads, 'SMISMEMBER', keys.suspects)) do
    if suspect == 0 or i == 1 then jobs[i] = heads[i] end
    if suspect == 1 then break end  -- it runs alone
  end
  return jobs, jobs[1] and tonumber(call('ZSCORE', line, jobs[1]))
end

local batches = {}
for i, offer in ipairs(args.offers) do
  local line = keys.sub_queue(offer.controller, offer.lane, offer.cluster)
  local turns = keys.turns(offer.controller, offer.lane)
  local jobs, since = take(line, offer.size)
  batches[i] = jobs
  if #jobs > 0 then
    local holds = {}
    for _, job in ipairs(jobs) do append(holds, job, offer.ticket) end
    call('ZREMRANGEBYRANK', line, 0, #jobs - 1)
    call_for(jobs, 'RPUSH', keys.batch(offer.ticket))
    call_for(holds, 'HSET', keys.dispatched)
    call('HSET', keys.batch_leases, offer.ticket, cjson.encode({
      controller = offer.controller, lane = offer.lane, cluster = offer.cluster, since = since,
    }))
    call('ZADD', keys.deadlines, now + args.lease, offer.ticket)
  end
  local turn = call('INCR', keys.turn)
  if call('EXISTS', line) == 1 then
    call('ZADD', turns, turn, offer.cluster)
  else
    call('ZREM', turns, offer.cluster)
  end
end
return batches
