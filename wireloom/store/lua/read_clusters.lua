-- uses: reading
-- Every registered cluster, or the one that is named, with its health.

if not may_read() then return fenced() end
if args.cluster then
  if not is_registered(args.cluster) then return reply(missing_cluster(args.cluster)) end
  local tripped = call('SISMEMBER', key('tripped'), args.cluster) == 1
  if tripped or args.track then track(topic_of('cluster', args.cluster)) end
  return reply({tripped = tripped}, {call('HGET', key('clusters'), args.cluster)})
end
if not registry_is_synced() then return reply(unsynced_registry()) end
track('clusters')
return reply({health = hash_of(key('health'))}, call('HVALS', key('clusters')))
