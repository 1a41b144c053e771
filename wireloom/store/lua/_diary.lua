-- uses: queue
-- What is kept for people: each job's last run, which jobs go round and round, and the metrics' counts.

local LOOP_GAP, LOOP_LENGTH = 10, 10  -- so many busy runs, each within so many seconds of the one before

local function own_doing(cause, last)
  if cause == 'timer' then return last.hasty end
  return set_of(last.wrote)[(cause:gsub('~%x+|', '|', 1))]  -- a narrowed cache's id has a hash after its kind
end

local function busy_run(job, ticket, cause, outcome)
  local run = {at = now, task = ticket, cause = cause or nil, wrote = outcome.wrote, streak = 1, own_streak = 0}
  run.hasty = outcome.after and outcome.after < 1 and not outcome.trouble or nil
  local last = decode(call('HGET', key('last-runs'), job))
  if cause and last and last.streak and now - last.at < LOOP_GAP then
    run.streak = last.streak + 1
    run.own_streak = own_doing(cause, last) and last.own_streak + 1 or 0
  end
  if run.streak >= LOOP_LENGTH then
    call('ZREMRANGEBYSCORE', key('hot'), '-inf', now)
    call('ZADD', key('hot'), seconds_on(LOOP_GAP), job)
  end
  return cjson.encode(run)
end

local function note_runs(ticket, outcomes, jobs)
  local causes, notes = call_for(jobs, 'HMGET', key('woken')), {}
  local plain = cjson.encode({at = now, task = ticket})
  call_for(jobs, 'HDEL', key('woken'))
  for i, outcome in ipairs(outcomes) do
    if outcome.wrote or (outcome.after and outcome.after < 1) then
      append(notes, outcome.job, busy_run(outcome.job, ticket, causes[i], outcome))
    else
      append(notes, outcome.job, causes[i] and cjson.encode({at = now, task = ticket, cause = causes[i]}) or plain)
    end
  end
  call_for(notes, 'HSET', key('last-runs'))
end

local function count_up(cluster, counts)
  for _, count in ipairs(counts) do
    local where = count[1] == '' and cluster or count[1]
    if is_registered(where) then call('HINCRBY', key('counts', where), count[2], count[3]) end
  end
end
