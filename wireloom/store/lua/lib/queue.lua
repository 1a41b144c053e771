-- A work item is `controller:cluster/namespace/name`. It is idle, waits in one sub-queue, or is dispatched in
-- one batch. Each controller, lane and cluster has a sub-queue, and `turns` orders those that are not empty.

local function parts_of(item)
  return item:match('^([^:]+):([^/]+)/')
end

local rung = false
local function ring_scheduler()
  if not rung and call('EXISTS', keys.doorbell) == 0 then call('LPUSH', keys.doorbell, 1) end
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

-- For a dispatched work item only the cause is noted. It runs again unless the cause was its run's own write.
local function wake(item, lane, cause, is_notable)
  if call('HEXISTS', keys.dispatched, item) == 1 then
    call('SADD', keys.causes(item), cause)
  elseif is_registered(select(2, parts_of(item))) then
    -- For `wireloom why`. A list or a new revision wakes every work item, so its cause is not kept.
    if lane == 'fresh' or is_notable then call('HSETNX', keys.woken, item, cause) end
    enqueue(item, lane)
  end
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

local function release(item, ticket)
  call('HDEL', keys.dispatched, item)
  call('DEL', keys.causes(item))
  call('LREM', keys.batch(ticket), 1, item)
end

-- Put a work item that did not run back in its old place. A lane of a later release counts as backlog.
local function hand_back(item, ticket, lease)
  local changed = call('EXISTS', keys.causes(item)) == 1
  release(item, ticket)
  enqueue(item, (changed or lease.lane == 'fresh') and 'fresh' or 'backlog', lease.since)
end

local function end_lease(ticket)
  call('HDEL', keys.batch_leases, ticket)
  call('ZREM', keys.deadlines, ticket)
  ring_scheduler()
end
