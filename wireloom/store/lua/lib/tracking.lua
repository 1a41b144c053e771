-- uses: sweeps, deletions/held
-- Tracked reads. A read is `topic \0 filter`, and is kept twice: by topic and by work item. The topics are
--   CACHE|CLUSTER|o|NAME   one object          CACHE|CLUSTER|s   whether the cache can answer
--   CACHE|CLUSTER|q|TERM   objects by term     cluster|CLUSTER   its registration and reachability
--   clusters               the list of them    (CLUSTER is * for a read of the whole fleet)

local function topic_of(...)
  return table.concat({...}, '|')
end

-- A filter is a list of clauses, and each clause a list of terms of which one must be present.
local function passes(filter, terms)
  for _, clause in ipairs(filter) do
    local found = false
    for _, term in ipairs(clause) do found = found or terms[term] end
    spent = spent + #clause / 50
    if not found then return false end
  end
  return true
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

local function reads_of(item, most)
  return endings(keys.reads, item .. '\0', most)
end

local function untrack(item, reads)
  local by_topic, by_item = {}, {}
  for i, read in ipairs(reads) do by_topic[i], by_item[i] = read .. '\0' .. item, item .. '\0' .. read end
  call_for(by_topic, 'ZREM', keys.readers)
  call_for(by_item, 'ZREM', keys.reads)
end

-- Call `notify(work item)` for the tracked reads that begin with `start`, or leave a mark if they are many.
local function notify_readers(start, cause, notify)
  local count = count_beginning(keys.readers, start)
  if count == 0 then return end
  if not can_wake_now(count) then return mark(start, cause) end
  for _, read in ipairs(endings(keys.readers, start, count)) do notify(item_of(read)) end
end

-- The same for those readers of a topic whose filter `matters`. Readers with one filter stand side by side, so
-- each filter is tried once. If there are too many filters, all of the topic's readers are woken.
local function notify_listers(topic, cause, matters, notify)
  local start, after = topic .. '\0', nil
  for _ = 0, FEW do
    local read = endings(keys.readers, start, 1, after)[1]
    if not read then return end
    if spent >= 2 * BUDGET then break end
    local filter = weighed(read:match('^%Z*'))
    if matters(cjson.decode(filter)) then notify_readers(start .. filter .. '\0', cause, notify) end
    after = filter .. '\1'
  end
  mark(start, cause)
end

local function announce(topic, lane)
  notify_readers(topic .. '\0', topic, function(item) wake(item, lane, topic, true) end)
end

-- Returns whether it has finished. If not, the work item is left as an orphan that is due, for the upkeep.
local function forget(item)
  local most = is_spent() and 1 or PAGE
  local reads = reads_of(item, most)
  untrack(item, reads)
  call('HDEL', keys.memos, item)
  call('HDEL', keys.fulfilled, item)
  call('HDEL', keys.withdrawals, item)
  drop_held(item)
  call('HDEL', keys.last_runs, item)
  call('HDEL', keys.last_writes, item)
  call('HDEL', keys.woken, item)
  call('DEL', keys.trail(item), keys.slowed(item), keys.isolated(item))
  call('ZREM', keys.hot, item)
  call('HDEL', keys.last_failures, item)
  call('HDEL', keys.failed_on, item)
  call('HDEL', keys.staged_edits, item)
  call('SREM', keys.suspects, item)
  call('ZREM', keys.timers, item)
  if #reads < most then call('ZREM', keys.orphans, item) else call('ZADD', keys.orphans, 0, item) end
  return #reads < most
end
