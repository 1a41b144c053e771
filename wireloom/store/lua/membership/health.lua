-- uses: registry, records
-- A watcher's word on its cluster: its health, or that it answers again after a worker found it silent.

local cluster = args.lease.cluster
if not holds(args.lease) then return fenced() end
if args.health then
  local stored = call('HGET', keys.health, cluster)
  local old = decode(stored) or {ready = false}
  call('HSET', keys.health, cluster, rewritten(stored, args.health))
  if old.ready ~= cjson.decode(args.health).ready then announce('clusters', 'fresh') end
end
if args.answers and call('SREM', keys.tripped, cluster) == 1 then announce_cluster(cluster) end
