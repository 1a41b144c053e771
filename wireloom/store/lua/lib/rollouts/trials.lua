-- What a rollout needs to know of runs. Only a ticket that names a revision leaves any of it.
-- See rollouts/trials.py.

local LOSS_LIFETIME = 3600

local function revision_of(ticket)
  return ticket:match('%.rev%-(%w+)')
end

local function note_trials(ticket, outcomes)
  local revision, tried, failed, well = revision_of(ticket), {}, {}, {}
  if not revision then return end
  for _, outcome in ipairs(outcomes) do
    local failure = decode(outcome.last_failure)
    if failure then append(failed, outcome.item, revision) else append(well, outcome.item) end
    if not failure or failure.state ~= 'parked' then append(tried, outcome.item) end
  end
  call_for(tried, 'ZREM', keys.untried(revision))
  call_for(failed, 'HSET', keys.failed_on)
  call_for(well, 'HDEL', keys.failed_on)
end

local function note_lost_worker(ticket, items)
  local revision = revision_of(ticket)
  if not revision or #items == 0 then return end
  call_for(items, 'SADD', keys.lost_on(revision))
  call('EXPIRE', keys.lost_on(revision), LOSS_LIFETIME)
  if #items == 1 then call('HSET', keys.failed_on, items[1], revision) end
end
