-- uses: tracking, versions
-- Objects that runs have read and that a narrowed cache does not have. `outside` has the version of each, or
-- '' for an absent one. Each change of that value wakes the object's readers.

-- Whether anything depends on the record of an object. If not, the record is dropped.
local function is_read_outside(cache, cluster, name)
  if call('HEXISTS', keys.bodies(cache, cluster), name) == 0
    and count_beginning(keys.readers, topic_of(cache, cluster, 'o', name) .. '\0') > 0 then
    return true
  end
  call('HDEL', keys.outside(cache, cluster), name)
  return false
end

local function wake_outside_readers(cache, cluster, name, version, uid)
  local cause = topic_of(cache .. '~outside', cluster, name) .. '@' .. (version ~= '' and version or 'gone:' .. uid)
  notify_readers(topic_of(cache, cluster, 'o', name) .. '\0', cause, function(item) wake(item, 'fresh', cause) end)
end

-- A worker has seen the object. The watch may have passed a later change already, so the watcher must check.
local function note_outside_read(cache, cluster, name, seen)
  local known = call('HGET', keys.outside(cache, cluster), name)
  if not is_read_outside(cache, cluster, name) or known == seen.version then return end
  call('HSET', keys.outside(cache, cluster), name, seen.version)
  call('SADD', keys.unchecked(cache, cluster), name)
  call('SADD', keys.unchecked_caches, topic_of(cache, cluster))
  if known then
    -- The cause names the newer version, so that a run which has written it is not woken by its own write.
    wake_outside_readers(cache, cluster, name, is_older(seen.version, known) and known or seen.version, seen.uid)
  end
end
