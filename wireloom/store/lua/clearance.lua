-- uses: reading, debts, standing
-- Before a batch's first call to a cluster: its member, and for how long its requests are held.

if not may_read() then return fenced() end
if is_paused(args.cluster) then return 'paused' end
local member = call('HGET', key('clusters'), args.cluster)
if not member or call('SISMEMBER', key('tripped'), args.cluster) == 1 then return false end
return {member, tostring(owed(key('request-debts', args.cluster), 'hold'))}
