-- uses: token_bucket
-- Allow a subject a burst of Events, and then one each interval.

local limit = (args.burst - 1) * args.interval
return (take_token(keys.event_buckets(args.cluster), args.subject, args.interval, limit))
