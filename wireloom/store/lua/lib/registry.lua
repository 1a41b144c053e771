-- uses: tracking, records
-- Changing the list of clusters.

-- Watchers reread the registry when its stamp changes. A counter could repeat itself after Redis is emptied.
local function touch_registry()
  local before = call('HGET', keys.meta, 'registry') or ''
  call('HSET', keys.meta, 'registry', redis.sha1hex(before .. clock[1] .. clock[2]))
end

-- Until the grace has passed, reads of the cluster wait, and it stays in the list of clusters, with its labels.
local function begin_grace(cluster, record, grace)
  call('ZADD', keys.departed, now + grace, cluster)
  call('HSET', keys.departed_members, cluster, rewritten(record, '{"identity":"","warnings":[]}'))
end

local function announce_cluster(cluster)
  announce(topic_of('cluster', cluster), 'backlog')
end
