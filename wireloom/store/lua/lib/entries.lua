-- uses: tracking, versions
-- Changing a cache. Beside each body is an entry: version, UID, the terms that index it, and the work items
-- that it wakes (`routes`, `held` and `gated`, which api/cache_specs.py describes). An entry with `gone` is a
-- tombstone, which keeps a lagging watch from reviving a deleted object.

local function open_cache(id, cluster, lane)
  local state = hash_of(keys.state(id, cluster))
  return {
    id = id, cluster = cluster, lane = lane, state = state,
    bodies = keys.bodies(id, cluster), entries = keys.entries(id, cluster), index = keys.index(id),
    -- A work item woken before its cache can answer would only park, so the wake waits for the sync.
    deferred = state.status ~= 'synced' and keys.deferred(id, cluster),
    has_readers = call('ZLEXCOUNT', keys.readers, '[' .. id .. '|', '(' .. id .. '|\255') > 0,
  }
end

local function entry_of(cache, name)
  return decode(call('HGET', cache.entries, name))
end

-- A filter is a list of clauses, and each clause a list of terms of which one must be present.
local function passes(filter, terms)
  for _, clause in ipairs(filter) do
    local found = false
    for _, term in ipairs(clause) do found = found or terms[term] end
    if not found then return false end
  end
  return true
end

local function wake_readers(cache, name, old, new, notify)
  each_reader(topic_of(cache.id, cache.cluster, 'o', name), notify)
  local before, after = set_of(old.terms), set_of(new.terms)
  local function notify_if_listed(item, filter)
    filter = cjson.decode(filter)
    if (old.uid and passes(filter, before)) or (new.uid and passes(filter, after)) then notify(item) end
  end
  local terms = {[''] = true}
  for term in pairs(before) do terms[term] = true end
  for term in pairs(after) do terms[term] = true end
  for term in pairs(terms) do
    each_reader(topic_of(cache.id, cache.cluster, 'q', term), notify_if_listed)
    each_reader(topic_of(cache.id, '*', 'q', term), notify_if_listed)
  end
end

-- Visit what only one of two lists has, and what both have if `also_shared`.
local function compare(old, new, also_shared, visit)
  if not (old or new) then return end
  local before = set_of(old)
  for _, element in ipairs(new or NONE) do
    if also_shared or not before[element] then visit(element, true) end
    before[element] = nil
  end
  for element in pairs(before) do visit(element, false) end
end

-- Update the index and wake whoever the change concerns. Either side is NONE if there is no object.
-- An object is `revised` if its body has changed and its version has not, as when a CRD gains a default.
local function propagate(cache, name, old, new, revised)
  local changed, reindexed = revised or old.version ~= new.version or old.uid ~= new.uid, false
  compare(old.terms, new.terms, false, function(term, present)
    reindexed = true
    local member = term .. '\0' .. cache.cluster .. '\0' .. name
    if present then call('ZADD', cache.index, 0, member) else call('ZREM', cache.index, member) end
  end)
  local cause = topic_of(cache.id, cache.cluster, name) .. '@' .. (new.version or 'gone:' .. old.uid)
  if revised then cause = cause .. '+' end  -- A run must not take it for the echo of its own write.
  local function notify(item)
    if cache.deferred then call('SADD', cache.deferred, item) else wake(item, cache.lane, cause) end
  end
  compare(old.routes, new.routes, changed, notify)
  compare(old.held, new.held, changed, notify)
  compare(old.gated, new.gated, revised or old.stamp ~= new.stamp, notify)
  if (changed or reindexed) and cache.has_readers then wake_readers(cache, name, old, new, notify) end
end

local function is_outdated(new, old)
  if not old then return false end
  if old.gone == 'deleted' and old.uid == new.uid then return true end
  if old.version == new.version then return old.gone or old.shape == new.shape end
  return is_older(new.version, old.version)
end

-- The stored body, if it is of the same version as `body` and differs. It may differ only in the order of
-- its fields, which the caller must find out, since Lua parses no body.
local function conflicting_body(cache, name, old, new, body)
  if not old or old.gone or old.version ~= new.version or old.uid ~= new.uid then return nil end
  local stored = call('HGET', cache.bodies, name)
  return stored ~= body and stored
end

local function put(cache, name, old, new, entry, body, revised)
  call('HSET', cache.entries, name, entry)
  call('HSET', cache.bodies, name, body)
  propagate(cache, name, old and not old.gone and old or NONE, new, revised)
end

local function remove(cache, name, old, tombstone)
  if tombstone then call('HSET', cache.entries, name, tombstone) else call('HDEL', cache.entries, name) end
  if old and not old.gone then
    call('HDEL', cache.bodies, name)
    propagate(cache, name, old, NONE)
  end
end
