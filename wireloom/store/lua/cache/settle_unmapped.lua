-- Forget a revision's unmapped changes, unless there have been more since they were read.

if call('HGET', keys.unmapped, args.field) == args.count then call('HDEL', keys.unmapped, args.field) end
