-- uses: tracking
-- Work that is due, done a step at a time.

local STEP = 1000

local function take_due(name)
  local due = call('ZRANGEBYSCORE', name, '-inf', now, 'LIMIT', 0, STEP)
  if #due > 0 then call('ZREM', name, unpack(due)) end
  return due
end

-- Returns when the next step is due, if one is.
local function do_upkeep()
  for _, item in ipairs(take_due(keys.timers)) do wake(item, 'backlog', 'timer', true) end
  for _, item in ipairs(take_due(keys.orphans)) do
    if call('HEXISTS', keys.dispatched, item) == 0 then forget(item) end
  end

  for _, cluster in ipairs(take_due(keys.departed)) do
    call('HDEL', keys.departed_members, cluster)
    announce('clusters', 'fresh')
  end
  return tonumber(call('ZRANGE', keys.timers, 0, 0, 'WITHSCORES')[2])
end
