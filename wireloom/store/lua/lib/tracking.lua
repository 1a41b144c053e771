-- uses: queue
-- Tracked reads. A read is `topic \0 filter`, and is kept twice: by topic and by work item. The topics are
--   CACHE|CLUSTER|o|NAME   one object          CACHE|CLUSTER|s   whether the cache can answer
--   CACHE|CLUSTER|q|TERM   objects by term     cluster|CLUSTER   its registration and reachability
--   clusters               the list of them    (CLUSTER is * for a read of the whole fleet)

local function topic_of(...)
  return table.concat({...}, '|')
end

local function track_for(item, topic, filter)
  local read = topic .. '\0' .. (filter or '')
  call('ZADD', keys.readers, 0, read .. '\0' .. item)
  call('ZADD', keys.reads, 0, item .. '\0' .. read)
  return read
end

local tracked = {}
local function track(topic, filter)
  if args.item then tracked[#tracked + 1] = track_for(args.item, topic, filter) end
end

local function reads_of(item)
  return endings(keys.reads, item .. '\0')
end

local function untrack(item, reads)
  for _, read in ipairs(reads) do
    call('ZREM', keys.readers, read .. '\0' .. item)
    call('ZREM', keys.reads, item .. '\0' .. read)
  end
end

-- Call `visit(work item, filter)` for each reader of a topic.
local function each_reader(topic, visit)
  for _, ending in ipairs(endings(keys.readers, topic .. '\0')) do
    local split = ending:find('\0', 1, true)
    visit(ending:sub(split + 1), ending:sub(1, split - 1))
  end
end

local function announce(topic, lane)
  each_reader(topic, function(item) wake(item, lane, topic, true) end)
end

local function forget(item)
  untrack(item, reads_of(item))
  call('HDEL', keys.memos, item)
  call('HDEL', keys.last_runs, item)
  call('HDEL', keys.last_writes, item)
  call('HDEL', keys.woken, item)
  call('DEL', keys.trail(item))
  call('ZREM', keys.hot, item)
  call('HDEL', keys.last_failures, item)
  call('SREM', keys.suspects, item)
  call('ZREM', keys.timers, item)
  call('ZREM', keys.orphans, item)
end
