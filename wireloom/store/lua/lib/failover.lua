-- uses: queue
-- Whether the data is still ours to use. It may be of a newer format, or have lost its latest writes in
-- a failover or a restart. Then `behind` lists each cluster until its caches have caught up.

local meta, behind = keys.meta, keys.behind

-- Watchers resume from the positions that are stored, and runs start no further write.
local function revoke_leases()
  call('DEL', keys.cluster_locks)  -- a full Redis allows this, and then the rest of the script
  for ticket, text in pairs(hash_of(keys.batch_leases)) do
    local record = cjson.decode(text)
    for _, job in ipairs(call('LRANGE', keys.batch(ticket), 0, -1)) do
      if record.worker and is_registered(record.cluster) then call('SADD', keys.suspects, job) end
      hand_back(job, ticket, record)
    end
    close_ticket(ticket)
  end
end

-- The registry may lack a cluster or show old labels, and so may the caches that it is made from. Those are
-- listed again, and the registry counts as synced only once registration has been through the new lists.
local function doubt_registry()
  call('HDEL', meta, 'registry_synced')
  local home = call('HGET', meta, 'home')
  for _, cache in ipairs(home and call('SMEMBERS', keys.caches(home)) or NONE) do
    local state = keys.state(cache, home)
    local kind, status = unpack(call('HMGET', state, 'kind', 'status'))
    if status == 'synced' and (kind == 'v1/Secret' or kind:find('^cluster%.x%-k8s%.io/.+/Cluster$')) then
      call('HSET', state, 'status', 'syncing', 'position', '')
    end
  end
end

local function recover_from_loss()
  revoke_leases()
  doubt_registry()
  -- Runs whose tickets were lost may go on for one lease.
  call('HSET', meta, 'opens_at', now + args.lease, 'lost_at', now, 'doubted', 'yes')
  call('INCRBY', keys.turn, 1000000)  -- past any survey of the lost history
  for _, cluster in ipairs(call('HKEYS', keys.clusters)) do call('HSET', behind, cluster, now) end
end

-- A primary takes a new replication id when it starts or is promoted. Nil if we may not ask.
local function server_history()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and info:match('master_replid:(%x+)') or nil
end

-- Returns the error to reply with, or else nil and the server's history.
local function verify_data()
  local format = call('GET', args.format_key)
  if format and not (format:find('^%d+$') and tonumber(format) <= args.format) then
    revoke_leases()
    return redis.error_reply('NEWER ' .. format)
  end
  local history, stored = server_history(), call('HMGET', meta, 'history', 'lost_at')
  if history and stored[1] and history ~= stored[1] then
    recover_from_loss()
    call('HSET', meta, 'history', history)
  elseif not history and args.greeted_at and args.greeted_at >= (tonumber(stored[2]) or 0) then
    recover_from_loss()  -- for all we know, that is why the caller's socket broke
  end
  return nil, history
end

local function mark_data(history)
  if tonumber(call('GET', args.format_key)) ~= args.format then call('SET', args.format_key, args.format) end
  if history then call('HSETNX', meta, 'history', history) end
end

local function is_ailing(cluster)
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

-- A key may write to any cluster, so all are `doubted` while one is behind. But an ailing cluster may stay
-- so for good, and only its own keys wait for it.
local function review_catching_up()
  if call('EXISTS', behind) == 0 or not call('SET', keys.reviewed, 1, 'NX', 'PX', 1000) then return end
  call('HDEL', meta, 'doubted')
  for cluster, since in pairs(hash_of(behind)) do
    local ailing = is_ailing(cluster)
    if ailing or not is_watched(cluster) then
      since = now
      call('HSET', behind, cluster, now)
    end
    if not is_registered(cluster) or now - tonumber(since) > args.catch_up then
      call('HDEL', behind, cluster)
    elseif not ailing then
      call('HSET', meta, 'doubted', 'yes')
    end
  end
end
