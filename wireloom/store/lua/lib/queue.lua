-- A job is `controller:cluster/namespace/name`. It is idle, waits in one line, or is held by one ticket.
-- There is a line for each controller, lane and cluster, and `turns` orders the lines that have jobs.

local function parts_of(job)
  return job:match('^([^:]+):([^/]+)/')
end

local rung = false
local function ring_scheduler()
  if not rung and call('EXISTS', keys.doorbell) == 0 then call('LPUSH', keys.doorbell, 1) end
  rung = true
end

local lined_up = {}
local function enqueue(job, lane, since)
  local controller, cluster = parts_of(job)
  if not is_registered(cluster) then return end
  if lane == 'fresh' then
    call('ZREM', keys.sub_queue(controller, 'backlog', cluster), job)
  elseif call('ZSCORE', keys.sub_queue(controller, 'fresh', cluster), job) then
    return
  end
  local line = keys.sub_queue(controller, lane, cluster)
  call('ZADD', line, 'NX', since or seconds_on(0), job)
  if not lined_up[line] then
    lined_up[line] = true
    call('SADD', keys.controllers, controller)
    call('ZADD', keys.turns(controller, lane), 'NX', call('GET', keys.turn) or 0, cluster)
    ring_scheduler()
  end
end

-- A held job only notes the cause. When its run ends, any cause that it cannot account for runs it again.
local function wake(job, lane, cause, is_notable)
  if call('HEXISTS', keys.dispatched, job) == 1 then
    call('SADD', keys.causes(job), cause)
  elseif is_registered(select(2, parts_of(job))) then
    -- For `why`. A listing or a new revision wakes every job, and is spared the note.
    if lane == 'fresh' or is_notable then call('HSETNX', keys.woken, job, cause) end
    enqueue(job, lane)
  end
end

-- Those of the jobs that have been woken while held, as a set. Usually there are none.
local function woken_among(jobs)
  local names, woken = {}, {}
  for i, job in ipairs(jobs) do names[i] = keys.causes(job) end
  if #jobs > 0 and call('EXISTS', unpack(names)) > 0 then
    for i, job in ipairs(jobs) do woken[job] = call('EXISTS', names[i]) == 1 or nil end
  end
  return woken
end

local function release(job, ticket)
  call('HDEL', keys.dispatched, job)
  call('DEL', keys.causes(job))
  call('LREM', keys.batch(ticket), 1, job)
end

-- Put a job that did not run back at its old place. A lane that only a later release has counts as backlog.
local function hand_back(job, ticket, record)
  local changed = call('EXISTS', keys.causes(job)) == 1
  release(job, ticket)
  enqueue(job, (changed or record.lane == 'fresh') and 'fresh' or 'backlog', record.since)
end

local function close_ticket(ticket)
  call('HDEL', keys.batch_leases, ticket)
  call('ZREM', keys.deadlines, ticket)
  ring_scheduler()
end
