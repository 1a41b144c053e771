-- uses: reading, records, token_bucket, rollouts/routes
-- Give a batch's lease to the first worker that asks. With each work item come its own object and those that
-- it read last time. A later change to any of them wakes the work item, so they need no further tracking.

local stored = call('HGET', keys.batch_leases, args.ticket)
local lease = decode(stored)
if not lease or lease.worker then return false end
if routes() then  -- The routes may be newer than the ticket, or unknown to the scheduler's release.
  local heartbeat = decode(call('HGET', keys.processes, args.worker))
  local own = heartbeat and heartbeat.controllers[lease.controller]
  if not own or own.revision ~= revision_for(lease.controller, lease.cluster) then return false end
end
local claimed = rewritten(stored, cjson.encode({worker = args.worker, started = now}))
call('HSET', keys.batch_leases, args.ticket, claimed)
call('ZADD', keys.deadlines, now + args.lease_seconds, args.ticket)

local states, wanted = {}, {}

local function readable(cache, cluster)
  local id = cache .. '|' .. cluster
  states[id] = states[id] or state_of(cache, cluster, {'full'})
  return is_registered(cluster) and states[id].status == 'synced' and states[id]
end

local function fetch(cache, cluster, name)
  local state = readable(cache, cluster)
  if not state then return end
  if not state.names then
    state.names, state.has_name, state.cache, state.cluster = {}, {}, cache, cluster
    append(wanted, state)
  end
  if not state.has_name[name] then
    state.has_name[name] = true
    append(state.names, name)
  end
end

-- The bodies have a budget of their own. The runs ask for those that do not fit.
local function fetched()
  local topics, bodies, limit = {}, {}, spent + BUDGET
  for _, one in ipairs(wanted) do
    local start, stored = topic_of(one.cache, one.cluster, 'o', ''), keys.bodies(one.cache, one.cluster)
    for _, name in ipairs(one.names) do
      if spent >= limit then return topics, bodies end
      topics[#topics + 1] = start .. name
      bodies[#topics] = weighed(call('HGET', stored, name))
    end
  end
  return topics, bodies
end

-- Which of a kind's caches would have an object of that namespace in a cluster.
local function cache_for(caches, namespace, cluster)
  local cache = caches[namespace] or caches['']
  local state = cache and readable(cache, cluster)
  return state and state.namespaced == (namespace ~= '') and cache
end

-- Redis has lost writes, and the watches may not have brought them back yet: see lib/failover.lua.
local doubted = call('EXISTS', keys.behind) == 1
  and (call('HEXISTS', keys.meta, 'doubted') == 1 or call('HEXISTS', keys.behind, lease.cluster) == 1)

local own_cluster = args.home or lease.cluster  -- A delivery key's object is at home.
local items, reads_by_item = call('LRANGE', keys.batch(args.ticket), 0, -1), {}
for i, item in ipairs(items) do
  if i > 1 and is_spent() then  -- The first work items have read so much that the rest need another batch.
    for _ = i, #items do hand_back(table.remove(items), args.ticket, lease) end
    break
  end
  local name, namespace = item:match('^[^/]+/(([^/]*)/.+)$')
  local primary = cache_for(args.primaries, namespace, own_cluster)
  if primary then fetch(primary, own_cluster, name) end
  local reads = reads_of(item, args.most_reads)
  for _, caches in ipairs(#reads == 0 and args.owned or NONE) do
    -- A work item with no earlier reads is likely to look for children of its own name.
    local cache = cache_for(caches, namespace, lease.cluster)
    if cache then reads[#reads + 1] = track_for(item, topic_of(cache, lease.cluster, 'o', name)) end
  end
  for j = 1, math.min(#reads, args.prefetch) do
    local cache, cluster, object = reads[j]:match('^([^|]+)|([^|]+)|o|(%Z+)')
    if cache then fetch(cache, cluster, object) end
  end
  reads_by_item[i] = reads
end
for item in pairs(woken_among(items)) do call('UNLINK', keys.causes(item)) end

local topics, bodies = fetched()
return reply({
  items = items,
  lane = lease.lane,
  reads = reads_by_item,
  memos = call_for(items, 'HMGET', keys.memos),
  last_failures = call_for(items, 'HMGET', keys.last_failures),
  suspects = call_for(items, 'SMISMEMBER', keys.suspects),
  placements = args.home and call_for(items, 'HMGET', keys.placements),
  doubted = doubted,
  registry_doubted = call('HEXISTS', keys.meta, 'lost_at') == 1 and not registry_is_synced(),
  topics = topics,
  member = call('HGET', keys.clusters, lease.cluster),
  is_cleared = not is_paused(lease.cluster) and call('SISMEMBER', keys.tripped, lease.cluster) == 0
    and refill_time(keys.request_buckets(lease.cluster), COOLDOWN) == 0,
}, bodies)
