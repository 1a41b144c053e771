-- uses: entries, outside
-- Store what an API server told a worker, ahead of the watch. Values come in fours: cache, name, entry, body.
-- Returns how many it has stored, and the number and the stored body of each change that conflicts with the
-- cache. Those that really differ come again, with `revised`. Last come the numbers of the whole objects that a
-- cache of stubs has refused, which come again as stubs.

local LISTS = {'terms', 'routes', 'held', 'gated'}  -- of an entry

-- The floor is the newest version that the cache is known to reflect.
local function above_floor(cache, new)
  local floor = cache.state.floor or ''
  return floor == '' or is_older(floor, new.version)
end

local function store_removal(cache, name, old, new, entry)
  if old then
    if old.uid == new.uid and new.gone == 'deleted' then
      if is_older(new.version, old.version) then new.version = old.version end
      remove(cache, name, old, cjson.encode(new))
    elseif is_older(old.version, new.version) then
      remove(cache, name, old, entry)
    end
  elseif new.gone == 'deleted' and above_floor(cache, new) then
    remove(cache, name, old, entry)
  end
end

-- The entry of a worker that runs other operators than the watcher. It loses nothing of the old entry, and lasts
-- until the watch rewrites it. That wakes keys for each difference, so it adds no more than it must.
local function provisional(cache, old, new)
  local provides, merged, seen = set_of(decode(cache.state.provides)), {}, {}
  for _, entry in ipairs({old or NONE, new}) do
    for _, list in ipairs(LISTS) do
      for _, element in ipairs(entry[list] or NONE) do
        local index = list == 'terms' and element:match('^[ix]:(%w+)')
        local is_needless = entry == new and (seen[element] or (index and not provides[index]))
        if not is_needless then
          merged[list], seen[element] = merged[list] or {}, true
          append(merged[list], element)
        end
      end
    end
  end
  for _, list in ipairs(LISTS) do new[list] = merged[list] end
  new.shape, new.stamp = '', old and old.stamp or new.stamp
  return cjson.encode(new)
end

local function store(cache, name, old, new, entry, body)
  if not above_floor(cache, new) or is_outdated(new, old) or (old and old.version == new.version) then return end
  if new.shape ~= cache.state.shape then
    if new.lean then return end
    entry = provisional(cache, old, new)
  end
  put(cache, name, old, new, entry, body)
end

-- The watcher lists a disputed cache again, as other objects may be stale too. Until then a version is
-- revised only once, or a server that never answers alike would have its readers wake each other for ever.
local function revise(cache, name, old, new, entry, body)
  if call('SADD', keys.disputed(cache.id, cache.cluster), name .. '@' .. new.version) == 1 then
    put(cache, name, old, new, entry, body, true)
  end
end

if not is_registered(args.cluster) then return {args.rows_left, {}, {}} end
local caches, conflicts, refused = {}, {}, {}
local done = each_row(4, function(i)
  local id, name, entry = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local new, body = cjson.decode(entry), ARGV[i + 3]
  id = new.outside or id
  caches[id] = caches[id] or open_cache(id, args.cluster, 'fresh')
  local cache = caches[id]
  if new.outside then
    if not set_of(decode(cache.state.provides)).polled then note_outside_read(id, args.cluster, name, new) end
  elseif cache.state.stubs and not (new.stub or new.gone) then
    append(refused, (i - FIRST_VALUE) / 4)
  elseif cache.state.shape and not cache.state.rebuilding then
    local old = entry_of(cache, name)
    local conflict = new.shape == cache.state.shape and conflicting_body(cache, name, old, new, body)
    if conflict and not args.revised then
      append(conflicts, (i - FIRST_VALUE) / 4, conflict)
    else
      local change = conflict and revise or new.gone and store_removal or store
      change(cache, name, old, new, entry, body)
    end
    -- A restore can take back this write and nothing that the watch has seen.
    if (cache.state.written or '') == '' or is_older(cache.state.written, new.version) then
      cache.state.written = new.version
      call('HSET', keys.state(id, args.cluster), 'written', new.version)
    end
  end
end)
return {done, conflicts, refused}
