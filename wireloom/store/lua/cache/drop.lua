-- uses: tracking
-- Remove a part of a cache, without presenting its objects as deleted. Returns the next cursor.

local cache, cluster = args.cache, args.cluster
if not has_lock(args.lock) then return fenced() end
call('DEL', keys.state(cache, cluster))  -- first, so that readers park

local entries = keys.entries(cache, cluster)
local scan = call('HSCAN', entries, args.cursor, 'COUNT', 2000)
local found = scan[2]
for i = 1, #found, 2 do
  for _, term in ipairs(cjson.decode(found[i + 1]).terms or NONE) do
    call('ZREM', keys.index(cache), term .. '\0' .. cluster .. '\0' .. found[i])
  end
  call('HDEL', entries, found[i])
end
if scan[1] ~= '0' then return scan[1] end

call('UNLINK', entries, keys.bodies(cache, cluster), keys.seen(cache, cluster), keys.deferred(cache, cluster))
call('UNLINK', keys.disputed(cache, cluster), keys.outside(cache, cluster), keys.unchecked(cache, cluster))
call('SREM', keys.unchecked_caches, topic_of(cache, cluster))
call('HDEL', keys.provenance(cluster), cache .. ' server', cache .. ' replay_from')
call('SREM', keys.caches(cluster), cache)
if call('EXISTS', keys.caches(cluster)) == 0 then call('DEL', keys.provenance(cluster)) end
for _, scope in ipairs({cluster, '*'}) do
  for _, ending in ipairs(endings(keys.readers, topic_of(cache, scope, ''))) do
    wake(ending:match('%Z+$'), 'backlog', 'cache dropped')
  end
end
return scan[1]
