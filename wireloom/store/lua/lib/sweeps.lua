-- uses: waking
-- Waking more work items than one call can. The change only leaves a mark, in the call that stores it, and a
-- sweep then wakes them into the backlog, a step at a time. All of its state is in Redis, so any process can
-- take the next step. A sweep covers either the tracked reads that begin with its id, or a set of work items.
-- It goes round once for all the marks that it had when the round began:
--   marks     the causes that wait for the next round    source   the set's key, if it covers one
--   causes    those of the round under way, if any       began, cursor   where that round is

local FEW = math.floor(BUDGET / 25)  -- So many work items are woken at once, in the change's own lane.
local MOST_CAUSES, ECHO_LIFETIME = 8, 300
local REST_FACTOR, LONGEST_REST = 3, 5  -- A hot object's sweep rests between rounds, to leave Redis to others.

local function can_wake_now(count)
  return count <= FEW and spent < 2 * BUDGET
end

local function mark(id, cause, source)
  local sweep = decode(call('HGET', keys.sweep_states, id)) or {source = source}
  local marks = sweep.marks or {}
  if #marks > MOST_CAUSES or marks[#marks] == cause then return end
  if #marks == MOST_CAUSES then cause = 'many' end
  if cause:find('@', 1, true) then call('SET', keys.echo(cause), '', 'NX', 'EX', ECHO_LIFETIME) end
  marks[#marks + 1], sweep.marks = cause, marks
  call('HSET', keys.sweep_states, id, cjson.encode(sweep))
  if call('ZADD', keys.sweeps, 'NX', seconds_on(0), id) == 1 then ring_scheduler() end
end

-- A run's own write does not wake it, and a sweep may reach its work item after the run has ended.
local function note_echoes(item, causes)
  if #causes == 0 or call('EXISTS', keys.sweeps) == 0 then return end
  for i = 1, math.min(#causes, PAGE) do call('SET', keys.echo(causes[i]), item, 'XX', 'EX', ECHO_LIFETIME) end
end

local function sole_author(causes)
  local author = call('GET', keys.echo(causes[1]))
  for i = 2, #causes do
    if call('GET', keys.echo(causes[i])) ~= author then return nil end
  end
  return author
end

local function item_of(read)
  return read:match('^.*%z(.*)$') or read
end

local function next_items(id, sweep, most)
  if sweep.source then
    sweep.cursor = sweep.cursor - most  -- A round ends though the set may keep filling.
    return call('SPOP', sweep.source, math.max(0, math.min(most, sweep.cursor + most)))
  end
  local reads = endings(keys.readers, id, most, sweep.cursor)
  sweep.cursor = reads[#reads]
  for i, read in ipairs(reads) do reads[i] = item_of(read) end
  return reads
end

local function step_sweep(id)
  local sweep = decode(call('HGET', keys.sweep_states, id)) or {marks = {'many'}}
  if not sweep.causes then
    sweep.causes, sweep.marks, sweep.began = sweep.marks, nil, now
    sweep.cursor = sweep.source and call('SCARD', sweep.source)
  elseif sweep.source and sweep.marks then  -- The set no longer shows which change has added which work item.
    sweep.causes, sweep.marks = {'many'}, {'many'}
  end
  local most, author = math.ceil(PAGE / 2), sole_author(sweep.causes)
  local items = next_items(id, sweep, most)
  local tickets = call_for(items, 'HMGET', keys.dispatched)
  for i, item in ipairs(items) do
    if tickets[i] then
      for _, cause in ipairs(set_of(sweep.causes).many and {'many'} or sweep.causes) do
        note_cause(item, 'backlog', cause)
      end
    elseif item ~= author then
      wake(item, 'backlog', sweep.causes[1], sweep.causes[1] ~= 'sync')
    end
  end
  local rest = 0
  if #items < most then
    if not sweep.marks then
      call('HDEL', keys.sweep_states, id)
      return call('ZREM', keys.sweeps, id)
    end
    sweep.causes, rest = nil, math.min(LONGEST_REST, REST_FACTOR * (now - sweep.began))
  end
  call('HSET', keys.sweep_states, id, cjson.encode(sweep))
  call('ZADD', keys.sweeps, now + rest, id)
end

-- Take turns among the sweeps that were due at that time, until the budget is spent.
local function step_sweeps(due_by)
  repeat
    local id = call('ZRANGEBYSCORE', keys.sweeps, '-inf', due_by, 'LIMIT', 0, 1)[1]
    if id then step_sweep(id) end
  until not id or is_spent()
end
