-- uses: tracking, versions, dispatch/direct
-- Changing a cache. Beside each body is an entry: version, UID, the terms that index it, and the work items
-- that it wakes (`routes`, `held` and `gated`, which api/cache_specs.py describes). An entry with `gone` is a
-- tombstone, which keeps a lagging watch from reviving a deleted object.

-- Note a change for the controllers whose mappers the watcher lacks: see watchers/unmapped.py.
local function count_unmapped(revisions)
  for _, revision in ipairs(revisions) do call('HINCRBY', keys.unmapped, revision, 1) end
end

local function open_cache(id, cluster, lane)
  local state = hash_of(keys.state(id, cluster))
  local has_readers, listed_in = count_beginning(keys.readers, id .. '|') > 0, {}
  for _, scope in ipairs(has_readers and {cluster, '*'} or NONE) do
    if count_beginning(keys.readers, topic_of(id, scope, 'q', '')) > 0 then append(listed_in, scope) end
  end
  return {
    id = id, cluster = cluster, lane = lane, state = state, has_readers = has_readers, listed_in = listed_in,
    bodies = keys.bodies(id, cluster), entries = keys.entries(id, cluster), index = keys.index(id),
    -- A work item woken before its cache can answer would only park, so the wake waits for the sync.
    deferred = state.status ~= 'synced' and keys.deferred(id, cluster),
    unmapped = decode(state.unmapped),
  }
end

local function entry_of(cache, name)
  return decode(weighed(call('HGET', cache.entries, name)))
end

local function wake_readers(cache, name, old, new, cause, notify)
  notify_readers(topic_of(cache.id, cache.cluster, 'o', name) .. '\0', cause, notify)
  local before, after = set_of(old.terms), set_of(new.terms)
  local function matters(filter)
    return (old.uid and passes(filter, before)) or (new.uid and passes(filter, after))
  end
  local terms = {[''] = true}
  for term in pairs(before) do terms[term] = true end
  for term in pairs(after) do terms[term] = true end
  for _, scope in ipairs(cache.listed_in) do
    local start = topic_of(cache.id, scope, 'q', '')
    if #(old.terms or NONE) + #(new.terms or NONE) > BUDGET then
      mark(start, cause)  -- The terms are too many to look up, so every list of the cache counts as changed.
    else
      for term in pairs(terms) do notify_listers(start .. term, cause, matters, notify) end
    end
  end
end

-- Add to `added` what only the new list has, or all of it if `also_shared`, and to `removed` what only the old has.
local function compare(old, new, also_shared, added, removed)
  if not (old or new) then return end
  local before = set_of(old)
  for _, element in ipairs(new or NONE) do
    if also_shared or not before[element] then added[#added + 1] = element end
    before[element] = nil
  end
  for element in pairs(before) do removed[#removed + 1] = element end
end

-- Returns whether the object's terms have changed.
local function reindex(cache, name, old, new)
  local added, removed, scored, ending = {}, {}, {}, '\0' .. cache.cluster .. '\0' .. name
  compare(old.terms, new.terms, false, added, removed)
  for _, term in ipairs(added) do append(scored, '0', term .. ending) end
  for i, term in ipairs(removed) do removed[i] = term .. ending end
  call_for(scored, 'ZADD', cache.index)
  call_for(removed, 'ZREM', cache.index)
  return #added + #removed > 0
end

-- Update the index and wake whoever the change concerns. Either side is NONE if there is no object.
-- An object is `revised` if its body has changed and its version has not, as when a CRD gains a default.
local function propagate(cache, name, old, new, revised)
  local changed = revised or old.version ~= new.version or old.uid ~= new.uid
  local reindexed, subject = reindex(cache, name, old, new), topic_of(cache.id, cache.cluster, name)
  local cause = subject .. '@' .. (new.version or 'gone:' .. old.uid)
  if revised then cause = cause .. '+' end  -- A run must not take it for the echo of its own write.
  local function notify(item)
    if cache.deferred then return call('SADD', cache.deferred, item) end
    wake(item, cache.lane, cause, false, dispatch_directly)
  end
  if changed and cache.unmapped then
    count_unmapped(cache.unmapped)
    cache.unmapped = nil  -- Once is enough for all of a call's changes.
  end
  local items = {}
  compare(old.routes, new.routes, changed, items, items)
  compare(old.held, new.held, changed, items, items)
  compare(old.gated, new.gated, revised or old.stamp ~= new.stamp, items, items)
  if cache.deferred then
    call_for(items, 'SADD', cache.deferred)
  elseif #items == 0 or can_wake_now(#items) then
    for _, item in ipairs(items) do notify(item) end
  else
    call_for(items, 'SADD', keys.unswept(subject))
    mark('routes ' .. subject, cause, keys.unswept(subject))
  end
  if (changed or reindexed) and cache.has_readers then wake_readers(cache, name, old, new, cause, notify) end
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
  local stored = weighed(call('HGET', cache.bodies, name))
  return stored ~= body and stored
end

local function put(cache, name, old, new, entry, body, revised)
  call('HSET', cache.entries, name, weighed(entry))
  call('HSET', cache.bodies, name, weighed(body))
  propagate(cache, name, old and not old.gone and old or NONE, new, revised)
end

local function remove(cache, name, old, tombstone)
  if tombstone then call('HSET', cache.entries, name, tombstone) else call('HDEL', cache.entries, name) end
  if old and not old.gone then
    call('HDEL', cache.bodies, name)
    propagate(cache, name, old, NONE)
  end
end
