-- Replace an object's body, unless it has changed meanwhile. The values are its name, and the two bodies.

if not has_lock(args.lock) then return fenced() end
local bodies = keys.bodies(args.cache, args.lock.cluster)
local name, before, after = unpack(ARGV, FIRST_VALUE)
if call('HGET', bodies, name) == before then call('HSET', bodies, name, after) end
