-- uses: reading
-- The objects that pass a filter (see lib/entries.lua), in one cluster or, for cluster *, in all.

local index, filter = keys.index(args.cache), args.filter
local scope = args.cluster == '*' and '\0' or '\0' .. args.cluster .. '\0'

local function smallest_clause()
  local best, fewest
  for _, clause in ipairs(filter) do
    local count = 0
    for _, term in ipairs(clause) do
      count = count + call('ZLEXCOUNT', index, '[' .. term .. scope, '(' .. term .. scope .. '\255')
    end
    if not best or count < fewest then best, fewest = clause, count end
  end
  return best
end

local function is_listed(cluster, name, chosen)
  for _, clause in ipairs(filter) do
    local found = clause == chosen
    for _, term in ipairs(clause) do
      found = found or call('ZSCORE', index, term .. '\0' .. cluster .. '\0' .. name)
    end
    if not found then return false end
  end
  return true
end

-- The filter that is tracked with one term. Keeping the whole filter for each term of a set would take space
-- as the square of its size, so other long sets are left out too. That can only cause extra wakes.
local function filter_for(term, chosen)
  local kept = {}
  for _, clause in ipairs(filter) do
    if clause == chosen then
      kept[#kept + 1] = {term}
    elseif #chosen == 1 or #clause <= 32 then
      kept[#kept + 1] = clause
    end
  end
  return cjson.encode(kept)
end

local function search(readable, unwatched)
  local clusters, bodies, chosen = {}, {}, smallest_clause()
  if not chosen then
    track(topic_of(args.cache, args.cluster, 'q', ''), cjson.encode(filter))
    return reply({unwatched = unwatched}, call('HVALS', keys.bodies(args.cache, args.cluster)))
  end
  for _, term in ipairs(chosen) do
    track(topic_of(args.cache, args.cluster, 'q', term), filter_for(term, chosen))
    for _, name in ipairs(endings(index, term .. scope)) do
      local cluster = args.cluster
      if cluster == '*' then cluster, name = name:match('^(%Z+)%z(.+)$') end
      if readable[cluster] and is_listed(cluster, name, chosen) then
        clusters[#clusters + 1] = cluster
        bodies[#bodies + 1] = call('HGET', keys.bodies(args.cache, cluster), name)
      end
    end
  end
  return reply({clusters = clusters, unwatched = unwatched}, bodies)
end

if not may_read() then return fenced() end

if args.cluster ~= '*' then
  local state, refusal = readable_state()
  if not state then return reply(refusal) end
  if state.namespaced and args.namespace_term then filter[#filter + 1] = {args.namespace_term} end
  return search({[args.cluster] = true}, state.unwatched)
end

if not args.partial then
  if not registry_is_synced() then return reply(unsynced_registry()) end
  local leaving = call('ZRANGEBYSCORE', keys.departed, '(' .. now, '+inf', 'LIMIT', 0, 1)[1]
  if leaving then return reply(missing_cluster(leaving)) end
end
local readable = {}
for _, cluster in ipairs(call('HKEYS', keys.clusters)) do
  local state = state_of(args.cache, cluster, args.needs)
  readable[cluster] = state.status == 'synced' or state.status == 'polled'
  if state.status == 'unlisted' and not args.partial then return reply({status = 'unlisted', cluster = cluster}) end
  if state.status == 'syncing' then
    track(topic_of(args.cache, '*', 's'))
    if not args.partial then return reply({status = 'syncing', error = state.error, cluster = cluster}) end
  end
end
return search(readable)
