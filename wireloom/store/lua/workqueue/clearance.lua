-- uses: reading, token_bucket, dispatch_gates
-- Before a batch's first call to a cluster: its member, and for how long its requests are held.

if not may_read() then return fenced() end
if is_paused(args.cluster) then return 'paused' end
local member = call('HGET', keys.clusters, args.cluster)
if not member or call('SISMEMBER', keys.tripped, args.cluster) == 1 then return false end
return {member, tostring(owed(keys.request_buckets(args.cluster), 'hold'))}
