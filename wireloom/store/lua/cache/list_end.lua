-- uses: cache_writer
-- Declare a cache complete, and wake what waited for it.

if not is_writer() then return fenced() end
local was = call('HMGET', state_key, 'status', 'provides')
local provides = cjson.encode(args.provides)
call('HSET', state_key, 'status', 'synced', 'position', args.version, 'provides', provides,
  'origin', args.origin, 'contact', now)
call('HDEL', state_key, 'rebuilding')
call('HSET', provenance_key, args.cache .. ' server', args.server)
local deferred = keys.deferred(args.cache, args.lock.cluster)
for _, item in ipairs(call('SPOP', deferred, FEW)) do wake(item, 'backlog', 'sync') end
if call('EXISTS', deferred) == 1 then mark('sync ' .. topic_of(args.cache, args.lock.cluster), 'sync', deferred) end
call('UNLINK', seen_key)
if was[1] ~= 'synced' or was[2] ~= provides then announce_state() end
