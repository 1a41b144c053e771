-- uses: entries, cache_writer
-- Become a cache's only writer, and learn where the last one stopped.

if not has_lock(args.lock) then return fenced() end
call('SADD', keys.caches(args.lock.cluster), args.cache)
call('HSETNX', state_key, 'status', 'syncing')
call('HSET', state_key, 'writer', args.writer, 'kind', args.kind)
if (call('HGET', state_key, 'origin') or '') == '' then call('HSET', state_key, 'origin', args.origin) end
if args.restarts > 0 then call('HINCRBY', state_key, 'restarts', args.restarts) end
if args.silent_for then call('HSET', state_key, 'contact', now - args.silent_for) end
local saved = hash_of(state_key)
local unmapped = args.unmapped and cjson.encode(args.unmapped)
-- A revision's keys may have run before this watcher knew of its mapper.
if unmapped and unmapped ~= saved.unmapped then count_unmapped(args.unmapped) end
for field, value in pairs({stubs = args.stubs and 'yes' or false, unmapped = unmapped or false}) do
  if value then call('HSET', state_key, field, value) elseif saved[field] then call('HDEL', state_key, field) end
end
saved.resource_version = saved.position  -- its name in Redis
for _, field in ipairs({'server', 'replay_from'}) do
  saved[field] = call('HGET', provenance_key, args.cache .. ' ' .. field) or nil
end
saved.disputed = call('EXISTS', disputed_key) == 1
return cjson.encode(saved)
