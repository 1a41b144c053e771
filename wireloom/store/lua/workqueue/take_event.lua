-- uses: token_bucket
-- Allow a subject a burst of Events, and then one each interval.

return (borrow(keys.event_buckets(args.cluster), args.subject, args.interval, (args.burst - 1) * args.interval))
