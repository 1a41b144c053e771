-- What a rollout needs to know of runs. Only a ticket that names a revision leaves any of it.
-- See rollouts/trials.py.

local LOSS_LIFETIME, PROOF_LIFETIME = 3600, 7 * 86400

local function revision_of(ticket)
  return ticket:match('%.rev%-(%w+)')
end

-- A run that finds no object, or that is not the controller's to make, shows nothing of the operator's code.
local function is_proof(outcome)
  return not (outcome.last_failure or outcome.forget or outcome.orphan or outcome.is_midway)
end

local function note_trials(ticket, lease, outcomes)
  local revision, tried, failed, well = revision_of(ticket), {}, {}, {}
  if not revision then return end
  local is_proven = false
  for _, outcome in ipairs(outcomes) do
    is_proven = is_proven or is_proof(outcome)
    local failure = decode(outcome.last_failure)
    if failure then append(failed, outcome.item, revision) else append(well, outcome.item) end
    if not failure or failure.state ~= 'parked' then append(tried, outcome.item) end
  end
  call_for(tried, 'ZREM', keys.untried(revision))
  call_for(failed, 'HSET', keys.failed_on)
  call_for(well, 'HDEL', keys.failed_on)
  if is_proven and call('SADD', keys.proven(revision), lease.controller .. ':' .. lease.cluster) == 1 then
    call('EXPIRE', keys.proven(revision), PROOF_LIFETIME)
  end
end

local function note_lost_worker(ticket, items)
  local revision = revision_of(ticket)
  if not revision or #items == 0 then return end
  call_for(items, 'SADD', keys.lost_on(revision))
  call('EXPIRE', keys.lost_on(revision), LOSS_LIFETIME)
  if #items == 1 then call('HSET', keys.failed_on, items[1], revision) end
end
