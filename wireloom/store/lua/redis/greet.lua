-- uses: failover
-- The first call on each socket, which checks that the data can be trusted: see redis/greeting.py.
-- Returns the time, whether the server tells its replication id, and whether the caller's anchor leads here.

local is_vouched = args.token and call('EXISTS', keys.vouched(args.token)) == 1
if is_vouched then call('DEL', keys.vouched(args.token)) end

local refusal, id = verify_data(not is_vouched and args.since)
return refusal or {tostring(now), id and 1 or 0, is_vouched and 1 or 0}
