-- uses: tracking
-- A read and its tracking are one step, so no change can fall between them.
-- A read's reply is its answer as JSON, and then any bodies.

local function may_read()
  return not args.item or call('HGET', keys.dispatched, args.item) == args.ticket
end

local function reply(answer, bodies)
  answer.tracked = tracked
  return {cjson.encode(answer), bodies or NONE}
end

local function registry_is_synced()
  return call('HEXISTS', keys.meta, 'registry_synced') == 1
end

local function unsynced_registry()
  track('clusters')
  return {unknown = 'the list of clusters has not synced'}
end

-- The answer to a read of a cluster that is not registered.
local function missing_cluster(cluster)
  if not registry_is_synced() then return unsynced_registry() end
  track(topic_of('cluster', cluster))
  local grace = (tonumber(call('ZSCORE', keys.departed, cluster)) or 0) - now
  if grace <= 0 then return {gone = true} end
  return {unknown = 'cluster ' .. cluster .. ' has been removed, and may yet return', after = grace}
end

-- A cache's state. Its status is 'synced' only if it provides all that `needs` lists.
-- For a kind that has no watch it is 'polled' instead, and for one that has no list either it is 'unlisted'.
local function state_of(cache, cluster, needs)
  local fields = call('HMGET', keys.state(cache, cluster), 'status', 'provides', 'namespaced', 'error')
  local state = {status = fields[1] or 'syncing', namespaced = fields[3] == 'yes', error = fields[4]}
  if state.status == 'synced' then
    local provides = set_of(decode(fields[2]))
    if provides.polled then state.status = 'polled' end
    for _, need in ipairs(needs) do
      if not provides[need] then state.status = 'syncing' end
    end
    if provides.unlisted then state.status = 'unlisted' end
  end
  return state
end

-- The state of the cache that the arguments name, or else the answer that says why it cannot be read.
local function readable_state()
  if not is_registered(args.cluster) then return nil, missing_cluster(args.cluster) end
  local state = state_of(args.cache, args.cluster, args.needs)
  state.unwatched = state.status == 'polled' or state.status == 'unlisted' or nil
  if state.status == 'synced' or state.unwatched then return state end
  track(topic_of(args.cache, args.cluster, 's'))
  return nil, {status = state.status, error = state.error}
end
