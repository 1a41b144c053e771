-- uses: token_bucket
-- Hold all workers' requests to a cluster that has asked for a pause. Returns the seconds that are left.

local debts, holds_in_a_row = keys.request_buckets(args.cluster), keys.cooldowns(args.cluster)
local held = owed(debts, 'hold')
-- Requests that were under way together are refused together, and count once.
local count = call('INCRBY', holds_in_a_row, held > 0 and 0 or 1)
held = math.max(held, args.asked + args.backoffs[math.max(1, math.min(count, #args.backoffs))])
owe(debts, 'hold', held)
call('EXPIRE', holds_in_a_row, math.ceil(held) + 1)
return tostring(held)
