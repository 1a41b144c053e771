-- uses: queue
-- Whether Redis's data can still be trusted. It may be of a newer format, or have lost its latest writes in
-- a failover or a restart. After such a loss, `behind` lists each cluster until its caches have caught up.

-- End every lock and lease, so that watchers resume from the stored resource versions and runs stop writing.
local function revoke_locks_and_leases()
  -- This comes first, since a full Redis lets a script write once it has deleted.
  call('DEL', keys.cluster_locks, keys.offer)
  for ticket, text in pairs(hash_of(keys.batch_leases)) do
    local lease = cjson.decode(text)
    local items = hand_back_batch(ticket, lease)
    if lease.worker and is_registered(lease.cluster) then call_for(items, 'SADD', keys.suspects) end
    end_lease(ticket)
  end
end

-- The registry may lack a cluster or show old labels, and so may the caches that it is made from. Those are
-- listed again, and the registry counts as synced only once registration has been through the new lists.
local function doubt_registry()
  call('HDEL', keys.meta, 'registry_synced')
  local home = call('HGET', keys.meta, 'home')
  for _, cache in ipairs(home and call('SMEMBERS', keys.caches(home)) or NONE) do
    local state = keys.state(cache, home)
    local kind, status = unpack(call('HMGET', state, 'kind', 'status'))
    if status == 'synced' and (kind == 'v1/Secret' or kind:find('^cluster%.x%-k8s%.io/.+/Cluster$')) then
      call('HSET', state, 'status', 'syncing', 'position', '')
    end
  end
end

local function recover_from_loss()
  revoke_locks_and_leases()
  doubt_registry()
  -- Runs whose leases were lost may go on until those would have expired, so dispatch waits that long.
  call('HSET', keys.meta, 'opens_at', now + args.lease_seconds, 'lost_at', now, 'doubted', 'yes')
  call('INCRBY', keys.turn, 1000000)  -- so that no scheduler acts on a snapshot from before the loss
  for _, cluster in ipairs(call('HKEYS', keys.clusters)) do call('HSET', keys.behind, cluster, now) end
end

-- A primary takes a new replication id when it starts or is promoted. Nil if INFO does not tell it.
local function replication_id()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and info:match('master_replid:(%x+)') or nil
end

-- Returns the error to reply with, or else nil and the server's replication id.
-- `unsure_since` is for a caller that cannot tell whether the server has been the same since that time.
local function verify_data(unsure_since)
  local format = call('GET', args.format_key)
  if format and not (format:find('^%d+$') and tonumber(format) <= args.format) then
    revoke_locks_and_leases()
    return redis.error_reply('NEWER ' .. format)
  end
  local id, stored = replication_id(), call('HMGET', keys.meta, 'history', 'lost_at')
  if id and stored[1] and id ~= stored[1] then
    recover_from_loss()
    call('HSET', keys.meta, 'history', id)
  elseif not id and unsure_since and unsure_since >= (tonumber(stored[2]) or 0) then
    recover_from_loss()
  end
  return nil, id
end

local function mark_data(id)
  if tonumber(call('GET', args.format_key)) ~= args.format then call('SET', args.format_key, args.format) end
  if id then call('HSETNX', keys.meta, 'history', id) end
end

local function is_unhealthy(cluster)
  if not (decode(call('HGET', keys.health, cluster)) or NONE).ready then return true end
  for _, cache in ipairs(call('SMEMBERS', keys.caches(cluster))) do
    local state = call('HMGET', keys.state(cache, cluster), 'status', 'error')
    if state[1] == 'synced' and (state[2] or '') ~= '' then return true end
  end
  return false
end

local function is_watched(cluster)
  local token = call('HGET', keys.cluster_locks, cluster)
  return token and (tonumber(call('ZSCORE', keys.alive('watcher'), token:match('^(.+)#'))) or 0) > now
end

-- A key may write to any cluster, so all are `doubted` while one is behind. But an unhealthy cluster may stay
-- behind for good, so only its own keys are doubted on its account.
local function review_catching_up()
  if call('EXISTS', keys.behind) == 0 or not call('SET', keys.reviewed, 1, 'NX', 'PX', 1000) then return end
  call('HDEL', keys.meta, 'doubted')
  for cluster, since in pairs(hash_of(keys.behind)) do
    local unhealthy = is_unhealthy(cluster)
    if unhealthy or not is_watched(cluster) then
      since = now
      call('HSET', keys.behind, cluster, now)
    end
    if not is_registered(cluster) or now - tonumber(since) > args.catch_up then
      call('HDEL', keys.behind, cluster)
    elseif not unhealthy then
      call('HSET', keys.meta, 'doubted', 'yes')
    end
  end
end
