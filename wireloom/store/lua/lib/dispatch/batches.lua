-- Put work items that are in no sub-queue into a new batch, whose ticket a worker must claim in time.
local function open_batch(ticket, lease, items, lease_seconds)
  local tickets = {}
  for _, item in ipairs(items) do append(tickets, item, ticket) end
  call_for(items, 'RPUSH', keys.batch(ticket))
  call_for(tickets, 'HSET', keys.dispatched)
  call('HSET', keys.batch_leases, ticket, cjson.encode(lease))
  call('ZADD', keys.deadlines, now + lease_seconds, ticket)
end
