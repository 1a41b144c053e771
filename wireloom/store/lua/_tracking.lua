-- uses: queue
-- Tracked reads. A read is `topic \0 filter`, and is kept twice: by topic and by job. The topics are
--   CACHE|CLUSTER|o|NAME   one object          CACHE|CLUSTER|s   whether the cache can answer
--   CACHE|CLUSTER|q|TERM   objects by term     cluster|CLUSTER   its registration and reachability
--   clusters               the list of them    (CLUSTER is * for a read of the whole fleet)

local function topic_of(...)
  return table.concat({...}, '|')
end

local function track_for(job, topic, filter)
  local read = topic .. '\0' .. (filter or '')
  call('ZADD', key('readers'), 0, read .. '\0' .. job)
  call('ZADD', key('reads'), 0, job .. '\0' .. read)
  return read
end

local tracked = {}
local function track(topic, filter)
  if args.job then tracked[#tracked + 1] = track_for(args.job, topic, filter) end
end

local function reads_of(job)
  return endings(key('reads'), job .. '\0')
end

local function untrack(job, reads)
  for _, read in ipairs(reads) do
    call('ZREM', key('readers'), read .. '\0' .. job)
    call('ZREM', key('reads'), job .. '\0' .. read)
  end
end

-- Call `visit(job, filter)` for each reader of a topic.
local function each_reader(topic, visit)
  for _, ending in ipairs(endings(key('readers'), topic .. '\0')) do
    local split = ending:find('\0', 1, true)
    visit(ending:sub(split + 1), ending:sub(1, split - 1))
  end
end

local function announce(topic, lane)
  each_reader(topic, function(job) wake(job, lane, topic, true) end)
end

local function forget(job)
  untrack(job, reads_of(job))
  call('HDEL', key('memos'), job)
  call('HDEL', key('last-runs'), job)
  call('HDEL', key('last-writes'), job)
  call('HDEL', key('woken'), job)
  call('DEL', key('trail', job))
  call('ZREM', key('hot'), job)
  call('HDEL', key('troubles'), job)
  call('SREM', key('suspects'), job)
  call('ZREM', key('timers'), job)
  call('ZREM', key('orphans'), job)
end
