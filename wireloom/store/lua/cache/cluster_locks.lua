-- Release and take locks on clusters, and report who has which. A lock lasts while its watcher is alive.

local watchers = call('ZRANGEBYSCORE', keys.alive('watcher'), now, '+inf')
table.sort(watchers)  -- so that the reply changes only when the roster does
local alive = set_of(watchers)

for _, lock in ipairs(args.give) do
  if has_lock(lock) then call('HDEL', keys.cluster_locks, lock.cluster) end
end
for _, lock in ipairs(args.take) do
  local token = call('HGET', keys.cluster_locks, lock.cluster)
  if is_registered(lock.cluster) and not (token and alive[token:match('^(.+)#')]) then
    call('HSET', keys.cluster_locks, lock.cluster, lock.token)
  end
end
return cjson.encode({
  watchers = watchers,
  tokens = hash_of(keys.cluster_locks),
  tripped = call('SMEMBERS', keys.tripped),
  registry = call('HGET', keys.meta, 'registry') or '',
})
