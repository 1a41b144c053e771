-- uses: token_bucket
-- Book a cluster's next turn for a request, if it comes within the caller's patience.

local debts = keys.request_buckets(args.cluster)
local held = owed(debts, 'hold')
if held > 0 then return cjson.encode({state = 'held', wait = held}) end
local granted, wait = borrow(debts, 'requests', args.interval, args.patience)
if granted then return cjson.encode({state = 'booked', wait = wait}) end
-- Those who are turned away come back one by one, or a long line would be run through for every turn.
wait = math.max(wait, owed(debts, 'returns'))
owe(debts, 'returns', wait + args.interval)
return cjson.encode({state = 'taken', wait = wait})
