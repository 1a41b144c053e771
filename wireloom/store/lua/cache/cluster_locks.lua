-- Give up and take leases on clusters, and report who holds what. A lease lasts while its watcher is alive.

local watchers = call('ZRANGEBYSCORE', keys.alive('watcher'), now, '+inf')
table.sort(watchers)  -- so that the reply changes only when the roster does
local alive = set_of(watchers)

for _, lease in ipairs(args.give) do
  if holds(lease) then call('HDEL', keys.cluster_locks, lease.cluster) end
end
for _, lease in ipairs(args.take) do
  local token = call('HGET', keys.cluster_locks, lease.cluster)
  if is_registered(lease.cluster) and not (token and alive[token:match('^(.+)#')]) then
    call('HSET', keys.cluster_locks, lease.cluster, lease.token)
  end
end
return cjson.encode({
  watchers = watchers,
  tokens = hash_of(keys.cluster_locks),
  tripped = call('SMEMBERS', keys.tripped),
  registry = call('HGET', keys.meta, 'registry') or '',
})
