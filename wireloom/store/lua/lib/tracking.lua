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
  call('ZADD', keys.readers, 0, read .. '\0' .. job)
  call('ZADD', keys.reads, 0, job .. '\0' .. read)
  return read
end

local tracked = {}
local function track(topic, filter)
  if args.job then tracked[#tracked + 1] = track_for(args.job, topic, filter) end
end

local function reads_of(job)
  return endings(keys.reads, job .. '\0')
end

local function untrack(job, reads)
  for _, read in ipairs(reads) do
    call('ZREM', keys.readers, read .. '\0' .. job)
    call('ZREM', keys.reads, job .. '\0' .. read)
  end
end

-- Call `visit(job, filter)` for each reader of a topic.
local function each_reader(topic, visit)
  for _, ending in ipairs(endings(keys.readers, topic .. '\0')) do
    local split = ending:find('\0', 1, true)
    visit(ending:sub(split + 1), ending:sub(1, split - 1))
  end
end

local function announce(topic, lane)
  each_reader(topic, function(job) wake(job, lane, topic, true) end)
end

local function forget(job)
  untrack(job, reads_of(job))
  call('HDEL', keys.memos, job)
  call('HDEL', keys.last_runs, job)
  call('HDEL', keys.last_writes, job)
  call('HDEL', keys.woken, job)
  call('DEL', keys.trail(job))
  call('ZREM', keys.hot, job)
  call('HDEL', keys.last_failures, job)
  call('SREM', keys.suspects, job)
  call('ZREM', keys.timers, job)
  call('ZREM', keys.orphans, job)
end
