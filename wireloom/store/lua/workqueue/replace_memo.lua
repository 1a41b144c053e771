-- uses: reading
-- Replace the memo of a running work item. Returns the ticket of its last run that was settled.

if not may_read() then return fenced() end
call('HSET', keys.memos, args.item, ARGV[FIRST_VALUE])
return (decode(call('HGET', keys.last_runs, args.item)) or NONE).task or ''
