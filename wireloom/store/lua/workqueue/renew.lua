-- uses: queue
-- Renew the leases that a worker has claimed, and note which of its batches only wait.
-- Returns the tickets that were renewed, and those that are gone.

local renewed, gone, waiting = {}, {}, set_of(args.waiting)
for i, stored in ipairs(call_for(args.tickets, 'HMGET', keys.batch_leases)) do
  local ticket, lease = args.tickets[i], decode(stored)
  if not lease or (lease.worker and lease.worker ~= args.worker) then
    append(gone, ticket)
  else
    if lease.worker then
      call('ZREM', keys.deadlines, ticket)  -- A full Redis lets a script write once it has deleted.
      call('ZADD', keys.deadlines, seconds_on(args.lease_seconds), ticket)
      append(renewed, ticket)
    end
    if waiting[ticket] then
      if call('DEL', keys.waiting(ticket)) == 0 then ring_scheduler() end
      call('SET', keys.waiting(ticket), 1, 'PX', math.ceil(args.lease_seconds * 1000))
    elseif ticket:find('.crowded', 1, true) then  -- Only such a batch can take its slot again.
      call('DEL', keys.waiting(ticket))
    end
  end
end
return {renewed, gone}
