-- uses: base
-- Allow a subject a burst of Events, and then one each interval. Its score is when all of them are paid off.

local debts = key('event-debts', args.cluster)
call('ZREMRANGEBYSCORE', debts, '-inf', now)
local paid_until = (tonumber(call('ZSCORE', debts, args.subject)) or now) + args.interval
if paid_until - now > args.burst * args.interval + 0.001 then return false end
call('ZADD', debts, paid_until, args.subject)
call('EXPIRE', debts, args.burst * args.interval)
return true
