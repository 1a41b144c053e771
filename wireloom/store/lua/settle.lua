-- uses: tracking
-- Record the outcomes of a ticket's finished jobs, hand back unstarted ones, and renew its lease.
-- Returns those of its other jobs that have been woken, and whether a change waits for its slot.

local record = decode(call('HGET', key('tickets'), args.ticket))
if not record then return fenced() end

local function store_or_clear(hash, job, value)
  if value then call('HSET', key(hash), job, value) else call('HDEL', key(hash), job) end
end

local function settle(job, outcome)
  for _, cause in ipairs(outcome.forgiven) do call('SREM', key('causes', job), cause) end
  local changed = call('EXISTS', key('causes', job)) == 1
  release(job, args.ticket)
  if outcome.forget or not is_registered(record.cluster) then
    forget(job)
  else
    untrack(job, outcome.unread)
    if outcome.memo then store_or_clear('memos', job, outcome.memo ~= '' and outcome.memo) end
    store_or_clear('troubles', job, outcome.trouble)
    call(outcome.suspect and 'SADD' or 'SREM', key('suspects'), job)
    if outcome.reset_timer then call('ZREM', key('timers'), job) end
    if outcome.after then call('ZADD', key('timers'), 'LT', now + outcome.after, job) end
    if outcome.orphan then
      call('ZADD', key('orphans'), now + args.orphan_lifetime, job)
    else
      call('ZREM', key('orphans'), job)
    end
  end
  if changed and not outcome.abandoned then enqueue(job, 'fresh') end
end

local function is_held(job)
  return call('HGET', key('held'), job) == args.ticket
end

for _, outcome in ipairs(args.outcomes) do
  if is_held(outcome.job) then settle(outcome.job, outcome) end
end
for _, job in ipairs(args.unstarted) do
  if is_held(job) then hand_back(job, args.ticket, record) end
end
if args.pace then
  local before = tonumber(call('HGET', key('paces'), record.controller)) or args.pace
  call('HSET', key('paces'), record.controller, (before + args.pace) / 2)
end

local function a_change_waits()
  for _, controller in ipairs(args.rivals) do
    for _, cluster in ipairs(call('ZRANGE', key('turns', controller, 'fresh'), 0, 7)) do
      local is_own_line = record.lane == 'fresh' and controller == record.controller and cluster == record.cluster
      if not is_own_line and call('SISMEMBER', key('paused'), cluster) == 0 then return true end
    end
  end
  return false
end

local rest, woken = call('LRANGE', key('batch', args.ticket), 0, -1), {}
if #rest == 0 then return close_ticket(args.ticket) end
call('ZADD', key('deadlines'), now + args.lease, args.ticket)
for _, job in ipairs(rest) do
  if call('EXISTS', key('causes', job)) == 1 then woken[#woken + 1] = job end
end
return {woken, a_change_waits()}
