-- uses: queue, standing
-- Move jobs from their lines to tickets, unless another scheduler has acted since the survey.

if tonumber(call('GET', key('turn')) or 0) ~= args.turn then return false end
for _, offer in ipairs(args.offers) do
  if not may_run(offer.controller) then return false end
end

local function take(line, size)
  local heads, jobs = call('ZRANGE', line, 0, size - 1, 'WITHSCORES'), {}
  for i = 1, #heads, 2 do
    local suspect = call('SISMEMBER', key('suspects'), heads[i]) == 1
    if not suspect or #jobs == 0 then jobs[#jobs + 1] = heads[i] end
    if suspect then break end  -- it runs alone
  end
  return jobs, tonumber(heads[2])
end

local batches = {}
for i, offer in ipairs(args.offers) do
  local line = key('line', offer.controller, offer.lane, offer.cluster)
  local turns = key('turns', offer.controller, offer.lane)
  local jobs, since = take(line, offer.size)
  batches[i] = jobs
  if #jobs > 0 then
    call('ZREM', line, unpack(jobs))
    call('RPUSH', key('batch', offer.ticket), unpack(jobs))
    for _, job in ipairs(jobs) do call('HSET', key('held'), job, offer.ticket) end
    call('HSET', key('tickets'), offer.ticket, cjson.encode({
      controller = offer.controller, lane = offer.lane, cluster = offer.cluster, since = since,
    }))
    call('ZADD', key('deadlines'), now + args.lease, offer.ticket)
  end
  local turn = call('INCR', key('turn'))
  if call('EXISTS', line) == 1 then
    call('ZADD', turns, turn, offer.cluster)
  else
    call('ZREM', turns, offer.cluster)
  end
end
return batches
