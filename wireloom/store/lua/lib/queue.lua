-- A work item is `controller:cluster/namespace/name`. It is idle, waits in one sub-queue, or is dispatched in
-- one batch. Each controller, lane and cluster has a sub-queue, and `turns` orders those that are not empty.

local function parts_of(item)
  return item:match('^([^:]+):([^/]+)/')
end

local rung = false
local function ring_scheduler()
  if rung then return end
  if call('EXISTS', keys.doorbell) == 0 then call('LPUSH', keys.doorbell, 1) end
  call('DEL', keys.offer)
  rung = true
end

local has_turn = {}
local function enqueue(item, lane, since)
  local controller, cluster = parts_of(item)
  if not is_registered(cluster) then return end
  if lane == 'fresh' then
    call('ZREM', keys.sub_queue(controller, 'backlog', cluster), item)
  elseif call('ZSCORE', keys.sub_queue(controller, 'fresh', cluster), item) then
    return
  end
  local sub_queue = keys.sub_queue(controller, lane, cluster)
  call('ZADD', sub_queue, 'NX', since or seconds_on(0), item)
  if not has_turn[sub_queue] then
    has_turn[sub_queue] = true
    call('SADD', keys.controllers, controller)
    call('ZADD', keys.turns(controller, lane), 'NX', call('GET', keys.turn) or 0, cluster)
    ring_scheduler()
  end
end

local function is_about_to_run(item)
  local controller, cluster = parts_of(item)
  return call('HEXISTS', keys.dispatched, item) == 1
    or call('ZSCORE', keys.sub_queue(controller, 'fresh', cluster), item)
    or call('ZSCORE', keys.sub_queue(controller, 'backlog', cluster), item)
end

-- A fan-out's coordinator gathers its keys' reports for this long, so that many give one write of the status.
local REPORT_DELAY = 1

-- If the work item is a delivery key, note which placement its run has `fulfilled`: '' stands for none.
local function report_delivery(item, fulfilled)
  local placement = call('HGET', keys.placements, item)
  if not placement or call('HGET', keys.fulfilled, item) == fulfilled then return end
  if fulfilled == '' then call('HDEL', keys.fulfilled, item) else call('HSET', keys.fulfilled, item, fulfilled) end
  if call('ZADD', keys.reports, 'NX', seconds_on(REPORT_DELAY), decode(placement).coordinator) == 1 then
    ring_scheduler()
  end
end

-- What wakes a dispatched work item is noted in its `causes`, with this in front if it is for the backlog.
local BACKLOG_MARK, MOST_BACKLOG_CAUSES = '*', 64

local function note_cause(item, lane, cause)
  local causes = keys.causes(item)
  if lane ~= 'fresh' then
    cause = BACKLOG_MARK .. (call('SCARD', causes) < MOST_BACKLOG_CAUSES and cause or 'many')
  end
  call('SADD', causes, cause)
end

-- Remove a work item's causes. Returns the lane that they ask for, and some of those that do.
local function take_causes(item)
  local fresh, backlog = {}, {}
  for _, cause in ipairs(call('SRANDMEMBER', keys.causes(item), MOST_BACKLOG_CAUSES + 2)) do
    if cause:sub(1, 1) == BACKLOG_MARK then append(backlog, cause:sub(2)) else append(fresh, cause) end
  end
  call('UNLINK', keys.causes(item))
  if #fresh > 0 then return 'fresh', fresh end
  return 'backlog', backlog
end

-- Those of the work items that have been woken since their dispatch, as a set. Usually there are none.
local function woken_among(items)
  local names, woken = {}, {}
  for i, item in ipairs(items) do names[i] = keys.causes(item) end
  if #items > 0 and call('EXISTS', unpack(names)) > 0 then
    for i, item in ipairs(items) do woken[item] = call('EXISTS', names[i]) == 1 or nil end
  end
  return woken
end

-- Returns the lane that the work item's causes ask for.
local function release(item, ticket)
  call('HDEL', keys.dispatched, item)
  call('LREM', keys.batch(ticket), 1, item)
  return (take_causes(item))
end

-- Put a work item that did not run back in its old place. A lane of a later release counts as backlog.
local function hand_back(item, ticket, lease)
  local lane = release(item, ticket)
  enqueue(item, lease.lane == 'fresh' and 'fresh' or lane, lease.since)
end

-- The same for all that is left of a batch, in a few commands.
local function hand_back_batch(ticket, lease)
  local items, lane = call('LRANGE', keys.batch(ticket), 0, -1), lease.lane == 'fresh' and 'fresh' or 'backlog'
  local woken, scored = woken_among(items), {}
  for _, item in ipairs(items) do
    if woken[item] then hand_back(item, ticket, lease) else append(scored, lease.since or now, item) end
  end
  if is_registered(lease.cluster) and #scored > 0 then
    call_for(scored, 'ZADD', keys.sub_queue(lease.controller, lane, lease.cluster))
    call('ZADD', keys.turns(lease.controller, lane), 'NX', call('GET', keys.turn) or 0, lease.cluster)
  end
  call_for(items, 'HDEL', keys.dispatched)
  call('DEL', keys.batch(ticket))
  return items
end

local function end_lease(ticket)
  call('HDEL', keys.batch_leases, ticket)
  call('ZREM', keys.deadlines, ticket)
  if call('EXISTS', keys.offer) == 0 then ring_scheduler() end  -- While an offer stands, no key waits for room.
end
