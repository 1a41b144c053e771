-- uses: tracking
-- Work that has come due: timers, reports, orphans, departures and sweeps. Each call does a step of each.

local function take_due(name, most)
  local due = call('ZRANGEBYSCORE', name, '-inf', now, 'LIMIT', 0, most)
  call_for(due, 'ZREM', name)
  return due
end

local function forget_due_orphans()
  for _, item in ipairs(call('ZRANGEBYSCORE', keys.orphans, '-inf', now, 'LIMIT', 0, math.ceil(PAGE / 4))) do
    -- A run would track its reads again. An infinite score tells settle.lua to forget the work item after it.
    if is_about_to_run(item) then call('ZADD', keys.orphans, '+inf', item) else forget(item) end
    if is_spent() then return end
  end
end

local function first_score(name)
  return tonumber(call('ZRANGE', name, 0, 0, 'WITHSCORES')[2]) or math.huge
end

-- Returns when the next step is due, if one is.
local function do_upkeep()
  for _, item in ipairs(take_due(keys.timers, PAGE)) do wake(item, 'backlog', 'timer', true) end
  for _, item in ipairs(take_due(keys.reports, PAGE)) do wake(item, 'fresh', 'reports') end
  for _, member in ipairs(take_due(keys.unattributed, PAGE)) do review_unattributed(member) end
  local departed = take_due(keys.departed, PAGE)
  call_for(departed, 'HDEL', keys.departed_members)
  if #departed > 0 then announce('clusters', 'fresh') end
  forget_due_orphans()
  step_sweeps(now)
  local due = math.min(
    first_score(keys.timers), first_score(keys.reports),
    first_score(keys.unattributed), first_score(keys.orphans), first_score(keys.sweeps))
  return due < math.huge and due or nil
end
