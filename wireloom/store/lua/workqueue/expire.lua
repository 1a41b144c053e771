-- uses: queue, records
-- Take back a ticket that was never claimed, or whose worker is gone. Returns the jobs that were running.

local record = decode(call('HGET', keys.batch_leases, args.ticket))
if not record then return NONE end
if not args.known_dead and tonumber(call('ZSCORE', keys.deadlines, args.ticket)) > now then return NONE end

local function blame(job)
  local stored = call('HGET', keys.last_failures, job)
  local trouble = {state = 'failing', error = args.error, failures = (stored and decode(stored).failures or 0) + 1}
  call('HSET', keys.last_failures, job, rewritten(stored, cjson.encode(trouble)))
  call('ZADD', keys.timers, 'LT', now + args.delays[math.min(trouble.failures, #args.delays)], job)
  release(job, args.ticket)
end

local jobs = call('LRANGE', keys.batch(args.ticket), 0, -1)
local was_running = record.worker and is_registered(record.cluster)
for _, job in ipairs(jobs) do
  -- Any of them may have killed the worker, or written something that the cache has not seen.
  if was_running then call('SADD', keys.suspects, job) end
  if was_running and #jobs == 1 then blame(job) else hand_back(job, args.ticket, record) end
end
close_ticket(args.ticket)
return was_running and jobs or NONE
