-- uses: token_bucket
-- Stop all workers' requests to a cluster that has answered 429. Returns the seconds of cooldown that are left.

local buckets, in_a_row = keys.request_buckets(args.cluster), keys.cooldowns(args.cluster)
local cooldown = refill_time(buckets, COOLDOWN)
-- Requests that were under way together are refused together, and count once.
local count = call('INCRBY', in_a_row, cooldown > 0 and 0 or 1)
cooldown = math.max(cooldown, args.asked + args.backoffs[math.max(1, math.min(count, #args.backoffs))])
set_refill_time(buckets, COOLDOWN, cooldown)
call('EXPIRE', in_a_row, math.ceil(cooldown) + 1)
return tostring(cooldown)
