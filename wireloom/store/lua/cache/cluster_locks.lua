-- Release and take locks on clusters, and report who has which. A lock lasts while its watcher is alive.
-- There is no report if its `outline`, which is all but who has which lock, is the one in `unless`.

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
local tripped, registry = call('SMEMBERS', keys.tripped), call('HGET', keys.meta, 'registry') or ''
local outline = cjson.encode({watchers, tripped, registry, call('HLEN', keys.cluster_locks)})
if outline == args.unless then return false end
return cjson.encode({
  watchers = watchers,
  tokens = hash_of(keys.cluster_locks),
  tripped = tripped,
  registry = registry,
  outline = outline,
})
