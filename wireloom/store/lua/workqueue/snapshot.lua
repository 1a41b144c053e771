-- uses: upkeep, dispatch_gates, rollouts/routes
-- Do one step of upkeep, then report all that the scheduler decides on.
-- Heartbeats and leases are returned beside the JSON, since they are many and need no parsing here.

local MOST_SUB_QUEUES, FEWEST_OF_A_LANE, MOST_EXPIRED = 1000, 4, 100

local next_upkeep = do_upkeep()

-- Runs that began before Redis was emptied may go on for one lease, so dispatch waits that long.
call('HSETNX', keys.meta, 'opens_at', now + args.lease_seconds)

local ids = call('ZRANGEBYSCORE', keys.alive('worker'), now, '+inf')
local heartbeats, threads, coroutines, slots = call_for(ids, 'HMGET', keys.processes), {}, {}, 0
for i, id in ipairs(ids) do
  threads[id] = tonumber(call('GET', keys.threads(id)) or '')
  coroutines[id] = call('GET', keys.coroutines(id)) or nil
  slots = slots + heartbeats[i]:match('"slots":%s*(%d+)')
end

-- Each revision has its own share of a lane, so that one whose workers are busy or gone holds up no other.
local lanes = {}
local function add_lanes(controller, name)
  local stable, detour = revision_for(controller), detour_of(controller)
  if stable then append(lanes, {controller = controller, name = name, revision = stable, is_split = detour}) end
  if detour and detour.revisions[controller] ~= '' then
    append(lanes, {controller = controller, name = name, revision = detour.revisions[controller], is_split = true})
  end
end

for _, controller in ipairs(slots > 0 and call('SMEMBERS', keys.controllers) or NONE) do
  for _, lane in ipairs({'fresh', 'backlog'}) do
    if call('EXISTS', keys.turns(controller, lane)) == 1 and may_run(controller) then add_lanes(controller, lane) end
  end
end

local paused, left_out = set_of(call('SMEMBERS', keys.paused)), left_out_clusters()
for _, cluster in ipairs(left_out) do paused[cluster] = true end

-- The clusters whose turn is next, less the paused ones.
local function heads_of(turns, count, lane)
  local heads, first, page = {}, 0, count
  repeat
    local clusters = call('ZRANGE', turns, first, first + page - 1)
    for _, cluster in ipairs(clusters) do
      local is_own = not lane.is_split or revision_for(lane.controller, cluster) == lane.revision
      if #heads < count and is_own and not paused[cluster] then append(heads, cluster) end
    end
    local is_last = #clusters < page
    first, page = first + page, page * 4
  until is_last or #heads == count
  return heads
end

-- Report enough sub-queues to fill every slot and the reserve, even if some are at their limit.
local reach = math.max(FEWEST_OF_A_LANE, math.min(6 * slots, math.floor(MOST_SUB_QUEUES / math.max(1, #lanes))))
local sub_queues = {}
for _, lane in ipairs(lanes) do
  local turns = keys.turns(lane.controller, lane.name)
  local heads = heads_of(turns, reach, lane)
  for i, turn in ipairs(call_for(heads, 'ZMSCORE', turns)) do
    local depth = call('ZCARD', keys.sub_queue(lane.controller, lane.name, heads[i]))
    if depth == 0 then
      call('ZREM', turns, heads[i])
      ring_scheduler()  -- Sub-queues behind the empty one may now be in reach.
    else
      append(sub_queues, {
        controller = lane.controller, lane = lane.name, cluster = heads[i], depth = depth, turn = tonumber(turn),
        revision = lane.revision,
      })
    end
  end
end

if #sub_queues > 0 then
  call('DEL', keys.offer)
elseif args.offer_lifetime then
  call('SET', keys.offer, '{"most_batches": {}}', 'NX', 'EX', args.offer_lifetime)
end

local leases, stored = {}, call('HGETALL', keys.batch_leases)
for i = 1, #stored, 2 do
  local ticket = stored[i]
  append(leases, {ticket, stored[i + 1], call('LLEN', keys.batch(ticket)), call('EXISTS', keys.waiting(ticket))})
end

return {cjson.encode({
  now = now,
  opens_at = gates().opens_at,
  turn = tonumber(call('GET', keys.turn) or 0),
  cluster_count = call('HLEN', keys.clusters) - #left_out,
  sub_queues = sub_queues,
  threads = threads,
  coroutines = coroutines,
  expired = call('ZRANGEBYSCORE', keys.deadlines, '-inf', now, 'LIMIT', 0, MOST_EXPIRED),
  paces = hash_of(keys.paces),
  revisions = hash_of(keys.revisions),
  routes = routes() and gates().routes or nil,
  next_timer = next_upkeep,
}), heartbeats, leases}
