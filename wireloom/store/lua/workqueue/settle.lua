-- uses: tracking, dispatch_gates, run_history, records
-- Record the outcomes of a ticket's finished jobs, hand back unstarted ones, and renew its lease.
-- Returns those of its other jobs that have been woken, and whether a change waits for its slot.

local record = decode(call('HGET', keys.batch_leases, args.ticket))
if not record then return fenced() end

local batch = keys.batch(args.ticket)
local ours = set_of(call('LRANGE', batch, 0, -1))

local outcomes, jobs = {}, {}
for _, outcome in ipairs(args.outcomes) do
  if ours[outcome.job] then
    ours[outcome.job] = nil
    append(outcomes, outcome)
    append(jobs, outcome.job)
    outcome.trouble = outcome.trouble and rewritten(call('HGET', keys.last_failures, outcome.job), outcome.trouble)
    call_for(outcome.forgiven or NONE, 'SREM', keys.causes(outcome.job))
  end
end

local changed = woken_among(jobs)
call_for(jobs, 'HDEL', keys.dispatched)
call_for(jobs, 'HDEL', keys.last_failures)
call_for(jobs, 'SREM', keys.suspects)
call_for(jobs, 'ZREM', keys.orphans)
if next(ours) then
  for _, job in ipairs(jobs) do call('LREM', batch, 1, job) end
else
  call('DEL', batch)
end

local function remember(job, outcome)
  untrack(job, outcome.unread or NONE)
  if outcome.memo == '' then
    call('HDEL', keys.memos, job)
  elseif outcome.memo then
    call('HSET', keys.memos, job, outcome.memo)
  end
  if outcome.trouble then call('HSET', keys.last_failures, job, outcome.trouble) end
  if outcome.suspect then call('SADD', keys.suspects, job) end
  if outcome.reset_timer then call('ZREM', keys.timers, job) end
  if outcome.after then call('ZADD', keys.timers, 'LT', seconds_on(outcome.after), job) end
  if outcome.orphan then call('ZADD', keys.orphans, seconds_on(args.orphan_lifetime), job) end
end

note_runs(args.ticket, outcomes, jobs)
if #jobs > 0 then count_up(record.cluster, args.counts) end  -- or this repeats a call whose reply was lost

for _, outcome in ipairs(outcomes) do
  local job = outcome.job
  if outcome.forget or not is_registered(record.cluster) then forget(job) else remember(job, outcome) end
  if changed[job] then
    local cause = call('SRANDMEMBER', keys.causes(job))
    call('DEL', keys.causes(job))
    if not outcome.abandoned then wake(job, 'fresh', cause) end
  end
end
for _, job in ipairs(args.unstarted) do
  if ours[job] then hand_back(job, args.ticket, record) end
  ours[job] = nil
end
if args.pace then
  local before = tonumber(call('HGET', keys.paces, record.controller)) or args.pace
  call('HSET', keys.paces, record.controller, (before + args.pace) / 2)
end

local function a_change_waits()
  for _, controller in ipairs(args.rivals) do
    for _, cluster in ipairs(call('ZRANGE', keys.turns(controller, 'fresh'), 0, 7)) do
      local is_own_line = record.lane == 'fresh' and controller == record.controller and cluster == record.cluster
      if not is_own_line and call('SISMEMBER', keys.paused, cluster) == 0 and not is_paused(cluster) then
        if may_run(controller) then return true end
      end
    end
  end
  return false
end

local rest, woken = call('LRANGE', batch, 0, -1), {}
if #rest == 0 then return close_ticket(args.ticket) end
call('ZADD', keys.deadlines, now + args.lease, args.ticket)
for job in pairs(woken_among(rest)) do append(woken, job) end
return {woken, a_change_waits()}
