-- uses: queue
-- Replace the pauses or the routes, unless they have changed since the caller looked. Returns whether it did.

if (call('HGET', keys.meta, args.field) or '') ~= args.before then return 0 end
if args.text == '' then call('HDEL', keys.meta, args.field) else call('HSET', keys.meta, args.field, args.text) end
ring_scheduler()
return 1
