-- uses: queue
-- Replace the copy of the pauses, unless it has changed since the caller looked. Returns whether it did.

if (call('HGET', key('meta'), 'pauses') or '') ~= args.before then return 0 end
call('HSET', key('meta'), 'pauses', args.pauses)
ring_scheduler()
return 1
