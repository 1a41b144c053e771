-- uses: registry
-- Registration has seen every Secret: store those that gave no member, and let the list of clusters be read.

if not has_lock(args.lock) then return fenced() end
call('HSET', keys.meta, 'rejections', args.rejections)
if call('HSETNX', keys.meta, 'registry_synced', 'yes') == 1 then announce('clusters', 'backlog') end
