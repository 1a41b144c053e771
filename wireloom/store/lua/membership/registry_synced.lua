-- uses: registry
-- Every Secret has been looked at: publish those that gave no member, and let the list be read.

if not holds(args.lease) then return fenced() end
call('HSET', keys.meta, 'rejections', args.rejections)
if call('HSETNX', keys.meta, 'registry_synced', 'yes') == 1 then announce('clusters', 'backlog') end
