-- uses: debts
-- Allow a subject a burst of Events, and then one each interval.

return (borrow(key('event-debts', args.cluster), args.subject, args.interval, (args.burst - 1) * args.interval))
