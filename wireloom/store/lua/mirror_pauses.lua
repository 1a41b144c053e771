-- uses: queue, versions
-- Copy the pauses from the home cluster, unless Redis has a later version of them.

local known = call('HGET', key('meta'), 'pauses_version')
if known and (known == args.version or args.remembered or is_older(args.version, known)) then return end
call('HSET', key('meta'), 'pauses', args.pauses, 'pauses_version', args.version)
ring_scheduler()
