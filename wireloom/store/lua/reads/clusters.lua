-- uses: reading
-- The cluster that is named, or else every one that is registered or within its grace, with its health.

if not may_read() then return fenced() end
if args.cluster then
  if not is_registered(args.cluster) then return reply(missing_cluster(args.cluster)) end
  local tripped = call('SISMEMBER', keys.tripped, args.cluster) == 1
  if tripped or args.track then track(topic_of('cluster', args.cluster)) end
  return reply({tripped = tripped}, {call('HGET', keys.clusters, args.cluster)})
end
if not registry_is_synced() then return reply(unsynced_registry()) end
track('clusters')
local records = call('HVALS', keys.clusters)
for _, cluster in ipairs(call('ZRANGEBYSCORE', keys.departed, '(' .. now, '+inf')) do
  append(records, call('HGET', keys.departed_members, cluster) or nil)
end
return reply({health = hash_of(keys.health)}, records)
