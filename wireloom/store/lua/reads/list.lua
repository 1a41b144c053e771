-- uses: reading
-- A page of the objects that pass a filter, in one cluster or, for cluster *, in all. The first call tracks the
-- list, so a change between two pages wakes the work item. Each object is judged at one moment, so one that
-- passes all the while is never missed. The answer has a `cursor` if more may follow, and `rest` for the
-- objects that were found and did not fit. Both come back as arguments. An object's place is `cluster \0 name`.
-- It names the clusters that are `unindexed`, whose caches the caller must read whole.

local MOST_MERGED = 8  -- With more terms than this, going through the index in the order of names is too slow.

local index, filter = keys.index(args.cache), args.filter
local own = args.cluster == '*' and '' or args.cluster .. '\0'  -- what each place begins with

local function smallest_clause()
  local best, fewest
  for _, clause in ipairs(filter) do
    local count = 0
    for _, term in ipairs(clause) do count = count + count_beginning(index, term .. '\0' .. own) end
    if not best or count < fewest then best, fewest = clause, count end
  end
  return best, fewest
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

local function track_list(chosen)
  if not chosen then return track(topic_of(args.cache, args.cluster, 'q', ''), cjson.encode(filter)) end
  for _, term in ipairs(chosen) do track(topic_of(args.cache, args.cluster, 'q', term), filter_for(term, chosen)) end
end

-- In the order of a sorted set. Lua's own comparison follows the server's locale.
local function is_before(one, other)
  for i = 1, math.min(#one, #other) do
    if one:byte(i) ~= other:byte(i) then return one:byte(i) < other:byte(i) end
  end
  return #one < #other
end

-- The next places that have one of the terms: for every term, all up to the same name.
local function page_of_index(terms, most, after)
  local found, last = {}, nil
  for i, term in ipairs(terms) do
    found[i] = endings(index, term .. '\0' .. own, most, after)
    local full_at = found[i][most]
    if full_at and not (last and is_before(last, full_at)) then last = full_at end
  end
  local places, seen = {}, {}
  for _, some in ipairs(found) do
    for _, ending in ipairs(some) do
      if last and some[most] ~= last and is_before(last, ending) then break end
      if not seen[ending] then places[#places + 1], seen[ending] = own .. ending, true end
    end
  end
  return places, last and {after = last}
end

local function page_of_cache(cursor)
  local bodies, places = keys.bodies(args.cache, args.cluster), {}
  if not cursor and call('HLEN', bodies) <= PAGE then
    for i, name in ipairs(call('HKEYS', bodies)) do places[i] = own .. name end
    return places
  end
  -- A scan of the bodies would return them too, whatever their size.
  local scan = call('HSCAN', keys.entries(args.cache, args.cluster), cursor or 0, 'COUNT', PAGE)
  for i = 1, #scan[2], 2 do append(places, own .. scan[2][i]) end
  return places, scan[1] ~= '0' and {scan = scan[1]} or nil
end

-- Returns the places, the cursor, and whether the places are known to pass the filter.
local function next_page()
  if args.rest then return args.rest, args.cursor, #filter == 0 end
  local cursor, chosen, count = args.cursor or NONE, smallest_clause()
  if not args.cursor then track_list(chosen) end
  local fits = chosen and count <= PAGE
  if chosen and not cursor.scan and (fits or cursor.after or #chosen <= MOST_MERGED or own == '') then
    local places, next_cursor = page_of_index(chosen, fits and PAGE + 1 or math.ceil(PAGE / #chosen), cursor.after)
    return places, next_cursor, #filter == 1
  end
  local places, next_cursor = page_of_cache(cursor.scan)
  return places, next_cursor, #filter == 0
end

local function is_listed(cluster, name)
  local entry = decode(weighed(call('HGET', keys.entries(args.cache, cluster), name)))
  return entry and passes(filter, set_of(entry.terms))
end

local function search(readable, unwatched, unindexed)
  local places, cursor, all_pass = next_page()
  local found, bodies, rest, limit = {}, {}, {}, spent + BUDGET
  for _, place in ipairs(unwatched and NONE or places) do
    local cluster, name = place:match('^(%Z+)%z(.+)$')
    if spent >= limit then
      append(rest, place)
    elseif readable[cluster] and (all_pass or is_listed(cluster, name)) then
      local body = weighed(call('HGET', keys.bodies(args.cache, cluster), name))
      if body then found[#found + 1], bodies[#found + 1] = place, body end
    end
  end
  local answer = {places = found, cursor = cursor, rest = rest[1] and rest}
  answer.unwatched, answer.unindexed = unwatched, unindexed
  return reply(answer, bodies)
end

-- With stages the watcher may be of another revision for days, so an index that it lacks is not waited for.
local function lacks_only_the_index(cluster)
  if not args.needs_without_index or call('HEXISTS', keys.meta, 'routes') == 0 then return false end
  return state_of(args.cache, cluster, args.needs_without_index).status ~= 'syncing'
end

if not may_read() then return fenced() end

if args.cluster ~= '*' then
  local state, refusal = readable_state()
  if not state and refusal.status == 'syncing' and lacks_only_the_index(args.cluster) then
    return reply({places = NONE, unindexed = {args.cluster}})
  end
  if not state then return reply(refusal) end
  if state.namespaced and args.namespace_term then filter[#filter + 1] = {args.namespace_term} end
  return search({[args.cluster] = true}, not args.as_polled and state.unwatched or nil)
end

if not args.partial then
  if not registry_is_synced() then return reply(unsynced_registry()) end
  local leaving = call('ZRANGEBYSCORE', keys.departed, '(' .. now, '+inf', 'LIMIT', 0, 1)[1]
  if leaving then return reply(missing_cluster(leaving)) end
end
local readable, unindexed = {}, {}
for _, cluster in ipairs(call('HKEYS', keys.clusters)) do
  local state = state_of(args.cache, cluster, args.needs)
  readable[cluster] = state.status == 'synced' or state.status == 'polled'
  if state.status == 'unlisted' and not args.partial then return reply({status = 'unlisted', cluster = cluster}) end
  if state.status == 'syncing' then
    track(topic_of(args.cache, '*', 's'))
    if lacks_only_the_index(cluster) then
      append(unindexed, cluster)
    elseif not args.partial then
      return reply({status = 'syncing', error = state.error, cluster = cluster})
    end
  end
end
return search(readable, nil, unindexed[1] and unindexed)
