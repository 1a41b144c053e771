-- Keep a process's report for `lifetime` seconds or, with none, drop it. Returns whether it had one.

local report = keys.metric_report(args.process)
local had_one = call('EXISTS', report)
if args.lifetime then
  call('SET', report, ARGV[FIRST_VALUE], 'PX', math.ceil(args.lifetime * 1000))
  call('ZADD', keys.metric_reporters, now + args.lifetime, args.process)
else
  call('DEL', report, keys.metric_progress(args.process))
  call('ZREM', keys.metric_reporters, args.process)
end
call('ZREMRANGEBYSCORE', keys.metric_reporters, '-inf', now)  -- last, or a full Redis would take the report
return had_one
