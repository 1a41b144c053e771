-- Note that a worker still has some CacheNeeds, and return whether Redis has them. The value, if any, is their text.

local oldest, text = now - args.lifetime, ARGV[FIRST_VALUE]
call_for(call('ZRANGEBYSCORE', keys.cache_needs_seen, '-inf', oldest), 'HDEL', keys.cache_needs)
-- A full Redis lets a script write once it has deleted.
call('ZREMRANGEBYSCORE', keys.cache_needs_seen, '-inf', oldest)
if text then call('HSET', keys.cache_needs, args.id, text) end
if call('HEXISTS', keys.cache_needs, args.id) == 0 then return 0 end
call('ZADD', keys.cache_needs_seen, now, args.id)
return 1
