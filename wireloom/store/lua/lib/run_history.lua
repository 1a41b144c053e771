-- uses: queue
-- What is kept for people: each work item's last run and last writes, the trails that show loops, and counts.

local TRAIL_LIFETIME, TRAIL_LENGTH, HOT_FROM = 10, 20, 10

-- A trail has a work item's latest runs that wrote, or asked to run again at once (`hasty`).
-- inspect/run_history.py finds loops in the trails.
local function extend_trail(item, step)
  local trail = keys.trail(item)
  local length = call('LPUSH', trail, cjson.encode(step))
  call('EXPIRE', trail, TRAIL_LIFETIME)
  if length > TRAIL_LENGTH then call('LTRIM', trail, 0, TRAIL_LENGTH - 1) end
  if length >= HOT_FROM then
    call('ZREMRANGEBYSCORE', keys.hot, '-inf', now)
    call('ZADD', keys.hot, seconds_on(TRAIL_LIFETIME), item)
  end
end

local function note_runs(ticket, outcomes, items)
  local causes, runs, writes = call_for(items, 'HMGET', keys.woken), {}, {}
  local texts, were_noted = {}, false  -- by cause, since the work items of a resync share theirs
  for i, outcome in ipairs(outcomes) do
    local item, cause = outcome.item, causes[i] or ''
    texts[cause] = texts[cause] or cjson.encode({at = now, task = ticket, cause = cause})
    append(runs, item, texts[cause])
    if outcome.wrote then append(writes, item, cjson.encode({at = now, objects = outcome.wrote})) end
    if causes[i] then
      were_noted = true
      local hasty = outcome.after and outcome.after < 1 and not outcome.last_failure
      if outcome.wrote or hasty then extend_trail(item, {cause = cause, wrote = outcome.wrote, hasty = hasty}) end
    end
  end
  if were_noted then call_for(items, 'HDEL', keys.woken) end
  call_for(runs, 'HSET', keys.last_runs)
  call_for(writes, 'HSET', keys.last_writes)
end

local function count_up(cluster, counts)
  for _, count in ipairs(counts) do
    local where = count[1] == '' and cluster or count[1]
    if is_registered(where) then call('HINCRBY', keys.counts(where), count[2], count[3]) end
  end
end
