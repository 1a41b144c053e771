-- uses: tracking

-- Watchers reread the registry when this changes. A counter could repeat itself after Redis is emptied.
local function touch_registry()
  local before = call('HGET', key('meta'), 'registry') or ''
  call('HSET', key('meta'), 'registry', redis.sha1hex(before .. clock[1] .. clock[2]))
end

local function announce_cluster(cluster)
  announce(topic_of('cluster', cluster), 'backlog')
end
