-- uses: queue
-- Replace the copy of the pauses, unless it has changed since the caller looked. Returns whether it did.

if (call('HGET', keys.meta, 'pauses') or '') ~= args.before then return 0 end
call('HSET', keys.meta, 'pauses', args.pauses)
ring_scheduler()
return 1
