-- uses: reading, token_bucket, dispatch_gates
-- Check a batch's first call to a cluster. Returns the cluster's Member, and what is left of its cooldown.

if not may_read() then return fenced() end
if is_paused(args.cluster) then return 'paused' end
local member = call('HGET', keys.clusters, args.cluster)
if not member or call('SISMEMBER', keys.tripped, args.cluster) == 1 then return false end
return {member, tostring(refill_time(keys.request_buckets(args.cluster), COOLDOWN))}
