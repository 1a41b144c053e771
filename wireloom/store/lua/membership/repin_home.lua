-- uses: registry
-- Replace the pin, and forget what was read from the old home cluster. `lock` is then the only lock.

call('DEL', keys.cluster_locks, keys.home_addresses, keys.departed, keys.departed_members)
call('HDEL', keys.meta, 'home', 'registry_synced', 'rejections', 'pauses')
call('HSET', keys.meta, 'home_identity', args.identity)
call('SADD', keys.home_addresses, args.address)
if args.lock then call('HSET', keys.cluster_locks, args.lock.cluster, args.lock.token) end
touch_registry()
