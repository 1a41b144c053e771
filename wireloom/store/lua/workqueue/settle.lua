-- uses: tracking, dispatch_gates, run_history, records, rollouts/trials
-- Record the outcomes of a batch's finished work items, hand back unstarted ones, and renew its lease.
-- Returns those of its other work items that have been woken, and whether a change waits for its slot.

local lease = decode(call('HGET', keys.batch_leases, args.ticket))
if not lease then return fenced() end

local batch = keys.batch(args.ticket)
local ours = set_of(call('LRANGE', batch, 0, -1))

-- The echo of a run's own write does not wake it.
local function forgive(item, causes)
  note_echoes(item, causes)
  note_loop_writes(item, causes)
  call_for(causes, 'SREM', keys.causes(item))
  if call('EXISTS', keys.causes(item)) == 1 then
    for i, cause in ipairs(causes) do causes[i] = BACKLOG_MARK .. cause end
    call_for(causes, 'SREM', keys.causes(item))
  end
end

local outcomes, items, no_orphans = {}, {}, {}
for _, outcome in ipairs(args.outcomes) do
  if ours[outcome.item] then
    ours[outcome.item] = nil
    append(outcomes, outcome)
    append(items, outcome.item)
    outcome.last_failure = outcome.last_failure
      and rewritten(call('HGET', keys.last_failures, outcome.item), outcome.last_failure)
    if outcome.forgiven then forgive(outcome.item, outcome.forgiven) end
    if outcome.wrote then note_loop_writes(outcome.item, outcome.wrote) end
    if not outcome.orphan then append(no_orphans, outcome.item) end
  end
end

local changed = woken_among(items)
call_for(items, 'HDEL', keys.dispatched)
call_for(items, 'HDEL', keys.last_failures)
call_for(items, 'SREM', keys.suspects)
call_for(no_orphans, 'ZREM', keys.orphans)
if next(ours) then
  for _, item in ipairs(items) do call('LREM', batch, 1, item) end
else
  call('DEL', batch)
end

local function remember(item, outcome)
  untrack(item, outcome.unread or NONE)
  if outcome.memo == '' then
    call('HDEL', keys.memos, item)
  elseif outcome.memo then
    call('HSET', keys.memos, item, outcome.memo)
  end
  if outcome.last_failure then call('HSET', keys.last_failures, item, outcome.last_failure) end
  if outcome.fulfilled or outcome.last_failure then report_delivery(item, outcome.fulfilled or '') end
  settle_held(item, outcome)
  if outcome.suspect then call('SADD', keys.suspects, item) end
  if outcome.reset_timer then call('ZREM', keys.timers, item) end
  if outcome.after then call('ZADD', keys.timers, 'LT', seconds_on(outcome.after), item) end
  if outcome.after and outcome.after < args.longest_poll then ring_scheduler() end
  if outcome.orphan then call('ZADD', keys.orphans, 'NX', seconds_on(args.orphan_lifetime), item) end
end

local function has_outlived(outcome)
  return outcome.orphan and call('ZSCORE', keys.orphans, outcome.item) == 'inf'
end

note_runs(args.ticket, outcomes, items)
note_trials(args.ticket, lease, outcomes)
-- With no work item left to settle, this is the repeat of a call whose reply was lost, and has been counted.
if #items > 0 then count_up(lease.cluster, args.counts) end

for _, outcome in ipairs(outcomes) do
  local item = outcome.item
  local is_over = outcome.forget or has_outlived(outcome) or not is_registered(lease.cluster)
  if is_over then forget(item) else remember(item, outcome) end
  if changed[item] then
    -- An outlived orphan that is woken again would otherwise begin a new lifetime.
    if outcome.orphan and is_over then call('ZADD', keys.orphans, '+inf', item) end
    local lane, causes = take_causes(item)
    for _, cause in ipairs(outcome.abandoned and NONE or causes) do wake(item, lane, cause, true) end
  end
end
for _, item in ipairs(args.unstarted) do
  if ours[item] then hand_back(item, args.ticket, lease) end
  ours[item] = nil
end
if args.pace then
  local before = tonumber(call('HGET', keys.paces, lease.controller)) or args.pace
  call('HSET', keys.paces, lease.controller, (before + args.pace) / 2)
end

local function a_change_waits()
  for _, controller in ipairs(args.rivals) do
    for _, cluster in ipairs(call('ZRANGE', keys.turns(controller, 'fresh'), 0, 7)) do
      local is_own = lease.lane == 'fresh' and controller == lease.controller and cluster == lease.cluster
      if not is_own and call('SISMEMBER', keys.paused, cluster) == 0 and not is_paused(cluster) then
        if may_run(controller) then return true end
      end
    end
  end
  return false
end

local rest, woken = call('LRANGE', batch, 0, -1), {}
if #rest == 0 then return end_lease(args.ticket) end
call('ZADD', keys.deadlines, now + args.lease_seconds, args.ticket)
for item in pairs(woken_among(rest)) do append(woken, item) end
return {woken, a_change_waits()}
