-- uses: registry
-- Replace the pin, and forget what was read from the old home cluster. `lease` is then the only one.

call('DEL', keys.cluster_locks, keys.home_addresses, keys.departed, keys.departed_members)
call('HDEL', keys.meta, 'home', 'registry_synced', 'rejections', 'pauses')
call('HSET', keys.meta, 'home_identity', args.identity)
call('SADD', keys.home_addresses, args.address)
if args.lease then call('HSET', keys.cluster_locks, args.lease.cluster, args.lease.token) end
touch_registry()
