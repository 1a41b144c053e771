-- uses: entries, cache_writer
-- After a list's last page, remove some of the entries that it did not show. Returns the next cursor,
-- or nothing once it is done.

if not is_writer() then return fenced() end
local cache = open_cache(args.cache, args.lock.cluster, 'backlog')
call('HSET', state_key, 'floor', args.version)  -- or a late write could revive what is pruned
local scan = call('HSCAN', cache.entries, args.cursor, 'COUNT', PAGE)
local found = scan[2]
for i = 1, #found, 2 do
  if call('SISMEMBER', seen_key, found[i]) == 0 then
    local old = cjson.decode(weighed(found[i + 1]))
    if cache.state.rebuilding or not is_older(args.version, old.version) then
      remove(cache, found[i], old)
      if is_spent() then return args.cursor end
    end
  end
end
return scan[1] ~= '0' and scan[1]
