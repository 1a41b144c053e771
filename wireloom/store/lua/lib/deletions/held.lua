-- The work items whose deletions are held. `held_keys` has each as `brake \0 group \0 item`.

local is_any_braked
local function is_braked(item)
  if is_any_braked == nil then is_any_braked = call('EXISTS', keys.braked) == 1 end
  return is_any_braked and call('HGET', keys.braked, item)
end

local function unlist_held(item)
  call('ZREM', keys.held_keys, call('HGET', keys.braked, item) or '')
  call('HDEL', keys.held_deletions, item)
end

-- Drop what a work item has that is held or approved.
local function drop_held(item)
  if not is_braked(item) then return end
  unlist_held(item)
  call('HDEL', keys.braked, item)
  call('UNLINK', keys.approved(item))
end

-- Only a run that has got to its end shows that the work item no longer asks for a deletion.
local function settle_held(item, outcome)
  if outcome.held then
    if (is_braked(item) or '') ~= '' then call('HSET', keys.held_deletions, item, weighed(outcome.held)) end
  elseif not (outcome.last_failure or outcome.is_midway) then
    drop_held(item)
  end
end
