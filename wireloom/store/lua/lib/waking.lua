-- uses: queue
-- Waking one work item. If a scheduler has found it in a hot loop it rests between its runs, unless it is
-- woken by a change that no looping run has written.

-- A watch can show a write before its run has ended and said so. A change waits this long for its author.
local AUTHOR_GRACE = 0.25
local LOOP_WRITE_LIFETIME = 10

local is_any_slowed
local function rest_of(item)
  if is_any_slowed == nil then is_any_slowed = call('EXISTS', keys.slowing) == 1 end
  return is_any_slowed and tonumber(call('GET', keys.slowed(item)))
end

-- A cause names a cache, whose id may end in its selectors, and a write names only the kind.
local function loop_write_key(cause)
  local write = cause:gsub('^([^|~]*)[^|]*', '%1')
  return keys.loop_write(write)
end

local function note_loop_writes(item, writes)
  for i = 1, rest_of(item) and math.min(#writes, PAGE) or 0 do
    call('SET', loop_write_key(writes[i]), 1, 'EX', LOOP_WRITE_LIFETIME)
  end
end

local function is_loop_write(cause)
  return call('EXISTS', loop_write_key(cause)) == 1
end

-- Returns whether the wake has been turned into a timer.
local function postpone_if_looping(item, lane, cause)
  local rest = rest_of(item)
  local last_run = rest and decode(call('HGET', keys.last_runs, item))
  if not last_run or last_run.at + rest <= now then return false end
  if lane == 'fresh' and not is_loop_write(cause) then
    if call('EXISTS', keys.dispatched) == 0 then return false end
    call('ZADD', keys.unattributed, 'NX', seconds_on(AUTHOR_GRACE), item .. '\0' .. cause)
  end
  -- The timer is a little late, so that rounding cannot make it fire within the rest.
  call('ZADD', keys.timers, 'LT', last_run.at + rest + 0.002, item)
  ring_scheduler()
  return true
end

-- Queue the work item of a member of `unattributed`, if its change has turned out to come from outside the loop.
local function review_unattributed(member)
  local item, cause = member:match('^(%Z+)%z(.*)$')
  if not is_loop_write(cause) and call('HEXISTS', keys.dispatched, item) == 0 then enqueue(item, 'fresh') end
end

local queued = {}  -- the lane in which this call has put each work item

-- For a dispatched work item only the cause is noted. It runs again unless the cause was its run's own write.
-- If there is a function `dispatch`, a change's work item is queued only if that has not dispatched it.
local function wake(item, lane, cause, is_notable, dispatch)
  if queued[item] == 'fresh' or queued[item] == lane then return end
  if call('HEXISTS', keys.dispatched, item) == 1 then
    note_cause(item, lane, cause)
  elseif is_registered(select(2, parts_of(item))) then
    -- For `wireloom why`. A list or a new revision wakes every work item, so its cause is not kept.
    if lane == 'fresh' or is_notable then call('HSETNX', keys.woken, item, cause) end
    if not postpone_if_looping(item, lane, cause) then
      if not (dispatch and lane == 'fresh' and dispatch(item)) then enqueue(item, lane) end
      queued[item] = lane
    end
  end
end
