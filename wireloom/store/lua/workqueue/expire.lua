-- uses: tracking, records, rollouts/trials
-- End a lease that was never claimed, or whose worker is gone. Returns the work items that were running.

local lease = decode(call('HGET', keys.batch_leases, args.ticket))
if not lease then return NONE end
if not args.known_dead and tonumber(call('ZSCORE', keys.deadlines, args.ticket)) > now then return NONE end
if args.only_unclaimed and lease.worker then return NONE end

local function blame(item)
  local stored = call('HGET', keys.last_failures, item)
  local failures = (stored and decode(stored).failures or 0) + 1
  local last_failure = {state = 'failing', error = args.error, failures = failures}
  call('HSET', keys.last_failures, item, rewritten(stored, cjson.encode(last_failure)))
  call('ZADD', keys.timers, 'LT', now + args.delays[math.min(failures, #args.delays)], item)
  release(item, args.ticket)
  report_delivery(item, '')
end

local items = call('LRANGE', keys.batch(args.ticket), 0, -1)
local was_running = lease.worker and is_registered(lease.cluster)
if was_running and (args.blame or args.isolation) then note_lost_worker(args.ticket, items) end
for _, item in ipairs(items) do
  -- Any of them may have killed the worker, or written something that the cache has not seen.
  if was_running then call('SADD', keys.suspects, item) end
  if was_running and args.isolation then call('SET', keys.isolated(item), args.group, 'EX', args.isolation) end
  if was_running and args.blame and #items == 1 then blame(item) else hand_back(item, args.ticket, lease) end
  if not is_registered(lease.cluster) then forget(item) end  -- It may have read more since the purge.
end
end_lease(args.ticket)
ring_scheduler()  -- A retry may be due before the schedulers' next look.
return was_running and items or NONE
