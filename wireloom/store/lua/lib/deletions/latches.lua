-- A brake is latched while it holds something, or may do so for all that Redis knows after a loss.

-- This changes whenever Redis loses writes. An emptied Redis lacks the field that it is compared with.
local function last_loss()
  return call('HGET', keys.meta, 'lost_at') or 'none'
end

local function knows_latches()
  return call('HGET', keys.meta, 'latches_read') == last_loss()
end

local function is_latched(brake, group)
  return call('SISMEMBER', keys.restored_latches, brake) == 1
    or count_beginning(keys.held_keys, brake .. '\0' .. (group and group .. '\0' or '')) > 0
end

local function saved_latches()
  return decode(call('HGET', keys.meta, 'latches_saved')) or NONE
end
