-- uses: token_bucket
-- Book a cluster's next turn for a request, if it comes within the caller's patience.

local buckets = keys.request_buckets(args.cluster)
local cooldown = refill_time(buckets, COOLDOWN)
if cooldown > 0 then return cjson.encode({state = 'cooldown', wait = cooldown}) end
local granted, wait = take_token(buckets, 'requests', args.interval, args.patience)
if granted then return cjson.encode({state = 'booked', wait = wait}) end
-- Callers that are refused are told to return one by one, or all of them would run again for every turn.
wait = math.max(wait, refill_time(buckets, 'returns'))
set_refill_time(buckets, 'returns', wait + args.interval)
return cjson.encode({state = 'taken', wait = wait})
