-- uses: registry
-- End a membership at once. Its data is purged afterwards, and `purging` remembers that until it is done.

if not has_lock(args.lock) then return fenced() end
local record = call('HGET', keys.clusters, args.name)
if not record then return end
call('HDEL', keys.clusters, args.name)
call('HDEL', keys.cluster_locks, args.name)
call('HDEL', keys.health, args.name)
call('DEL', keys.cleaned(args.name), keys.counts(args.name))
call('SREM', keys.tripped, args.name)
call('SREM', keys.paused, args.name)
call('SADD', keys.purging, args.name)
begin_grace(args.name, record, args.grace)
touch_registry()
announce_cluster(args.name)
announce('clusters', 'fresh')
