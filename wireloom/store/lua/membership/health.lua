-- uses: registry, records
-- Record a cluster's health, or with `answers` reset its circuit breaker.

local cluster = args.lock.cluster
if not has_lock(args.lock) then return fenced() end
if args.health then
  local stored = call('HGET', keys.health, cluster)
  local old = decode(stored) or {ready = false}
  call('HSET', keys.health, cluster, rewritten(stored, args.health))
  if old.ready ~= cjson.decode(args.health).ready then announce('clusters', 'fresh') end
end
if args.answers and call('SREM', keys.tripped, cluster) == 1 then announce_cluster(cluster) end
