-- uses: base
-- Give up and take leases on clusters, and report who holds what. A lease lasts while its watcher is alive.

local watchers = call('ZRANGEBYSCORE', key('alive', 'watcher'), now, '+inf')
table.sort(watchers)  -- so that the reply changes only when the roster does
local alive = set_of(watchers)

for _, lease in ipairs(args.give) do
  if holds(lease) then call('HDEL', key('leases'), lease.cluster) end
end
for _, lease in ipairs(args.take) do
  local token = call('HGET', key('leases'), lease.cluster)
  if is_registered(lease.cluster) and not (token and alive[token:match('^(.+)#')]) then
    call('HSET', key('leases'), lease.cluster, lease.token)
  end
end
return cjson.encode({
  watchers = watchers,
  tokens = hash_of(key('leases')),
  tripped = call('SMEMBERS', key('tripped')),
  registry = call('HGET', key('meta'), 'registry') or '',
})
