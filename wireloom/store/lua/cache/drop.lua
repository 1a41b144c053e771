-- uses: tracking
-- Remove a part of a cache, without presenting its objects as deleted. Returns the next cursor, or nothing once
-- it is done.

local cache, cluster = args.cache, args.cluster
if not has_lock(args.lock) then return fenced() end
call('DEL', keys.state(cache, cluster))  -- first, so that readers park

local entries = keys.entries(cache, cluster)
local scan = call('HSCAN', entries, args.cursor, 'COUNT', PAGE)
local found = scan[2]
for i = 1, #found, 2 do
  local members = cjson.decode(weighed(found[i + 1])).terms or NONE
  for j, term in ipairs(members) do members[j] = term .. '\0' .. cluster .. '\0' .. found[i] end
  call_for(members, 'ZREM', keys.index(cache))
  call('HDEL', entries, found[i])
  if is_spent() then return args.cursor end
end
if scan[1] ~= '0' then return scan[1] end

call('UNLINK', entries, keys.bodies(cache, cluster), keys.seen(cache, cluster), keys.deferred(cache, cluster))
call('UNLINK', keys.disputed(cache, cluster), keys.outside(cache, cluster), keys.unchecked(cache, cluster))
call('SREM', keys.unchecked_caches, topic_of(cache, cluster))
call('HDEL', keys.provenance(cluster), cache .. ' server', cache .. ' replay_from')
call('SREM', keys.caches(cluster), cache)
if call('EXISTS', keys.caches(cluster)) == 0 then call('DEL', keys.provenance(cluster)) end
for _, scope in ipairs({cluster, '*'}) do
  notify_readers(topic_of(cache, scope, ''), 'cache dropped', function(item) wake(item, 'backlog', 'cache dropped') end)
end
