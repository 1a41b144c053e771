-- uses: entries
-- Store what an API server told a worker, ahead of the watch. Values come in fours: cache, name, entry, body.

local function is_news(cache, new)
  local floor = cache.state.floor or ''
  return floor == '' or is_older(floor, new.version)
end

local function bury(cache, name, old, new, entry)
  if old then
    if old.uid == new.uid and new.gone == 'deleted' then
      if is_older(new.version, old.version) then new.version = old.version end
      remove(cache, name, old, cjson.encode(new))
    elseif is_older(old.version, new.version) then
      remove(cache, name, old, entry)
    end
  elseif new.gone == 'deleted' and is_news(cache, new) then
    remove(cache, name, old, entry)
  end
end

local function union(one, other)
  local all, seen = {}, {}
  for _, list in ipairs({one or NONE, other or NONE}) do
    for _, item in ipairs(list) do
      if not seen[item] then all[#all + 1], seen[item] = item, true end
    end
  end
  return all
end

local function store(cache, name, old, new, entry, body)
  if not is_news(cache, new) or is_outdated(new, old) or (old and old.version == new.version) then return end
  if new.shape ~= cache.state.shape then
    -- This worker runs other operators than the watcher. Lose nothing until the watch rewrites the entry.
    if new.lean then return end
    for _, list in ipairs({'terms', 'routes', 'held', 'gated'}) do
      new[list] = union(new[list], old and old[list])
    end
    entry = cjson.encode(new)
  end
  put(cache, name, old, new, entry, body)
end

if not is_registered(args.cluster) then return end
local caches = {}
for i = FIRST_VALUE, #ARGV, 4 do
  local id, name, entry = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  caches[id] = caches[id] or open_cache(id, args.cluster, 'fresh')
  local cache, new = caches[id], cjson.decode(entry)
  if cache.state.shape and not cache.state.rebuilding then
    local change = new.gone and bury or store
    change(cache, name, entry_of(cache, name), new, entry, ARGV[i + 3])
    -- A restore can take back this write and nothing that the watch has seen.
    if (cache.state.written or '') == '' or is_older(cache.state.written, new.version) then
      cache.state.written = new.version
      call('HSET', key('state', id, args.cluster), 'written', new.version)
    end
  end
end
