-- uses: upkeep, dispatch_gates
-- Do one step of upkeep, then report all that the scheduler decides on.

local next_upkeep = do_upkeep()

-- Runs that began before Redis was emptied may go on for one lease, so dispatch waits that long.
call('HSETNX', keys.meta, 'opens_at', now + args.lease_seconds)

local workers, slots, served = {}, 0, {}
for _, id in ipairs(call('ZRANGEBYSCORE', keys.alive('worker'), now, '+inf')) do
  local text = call('HGET', keys.processes, id)
  local worker = cjson.decode(text)
  workers[id], slots = text, slots + worker.slots
  for controller in pairs(worker.controllers) do served[controller] = may_run(controller) or nil end
end

local sub_queues, paused, left_out = {}, set_of(call('SMEMBERS', keys.paused)), left_out_clusters()
for _, cluster in ipairs(left_out) do paused[cluster] = true end
-- Report enough sub-queues to fill every slot, even if some are paused or at their limit.
local reach = 2 * slots + call('SCARD', keys.paused) + #left_out
for controller in pairs(served) do
  for _, lane in ipairs({'fresh', 'backlog'}) do
    local turns = keys.turns(controller, lane)
    local heads = call('ZRANGE', turns, 0, reach, 'WITHSCORES')
    for i = 1, #heads, 2 do
      local cluster = heads[i]
      local depth = call('ZCARD', keys.sub_queue(controller, lane, cluster))
      if depth == 0 then
        call('ZREM', turns, cluster)
        call('LPUSH', keys.doorbell, 1)  -- Sub-queues behind the empty one may now be in reach.
        call('LTRIM', keys.doorbell, 0, 0)
      elseif not paused[cluster] then
        sub_queues[#sub_queues + 1] = {
          controller = controller, lane = lane, cluster = cluster, depth = depth, turn = tonumber(heads[i + 1]),
        }
      end
    end
  end
end

return cjson.encode({
  now = now,
  opens_at = tonumber(call('HGET', keys.meta, 'opens_at')),
  turn = tonumber(call('GET', keys.turn) or 0),
  cluster_count = call('HLEN', keys.clusters) - #left_out,
  sub_queues = sub_queues,
  workers = workers,
  tickets = call('HVALS', keys.batch_leases),
  expired = call('ZRANGEBYSCORE', keys.deadlines, '-inf', now),
  paces = hash_of(keys.paces),
  revisions = hash_of(keys.revisions),
  next_timer = next_upkeep,
})
