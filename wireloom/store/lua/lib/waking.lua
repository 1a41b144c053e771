-- uses: queue, slowing
-- Waking one work item.

local queued = {}  -- the lane in which this call has put each work item

-- For a dispatched work item only the cause is noted. It runs again unless the cause was its run's own write.
local function wake(item, lane, cause, is_notable)
  if queued[item] == 'fresh' or queued[item] == lane then return end
  if call('HEXISTS', keys.dispatched, item) == 1 then
    note_cause(item, lane, cause)
  elseif is_registered(select(2, parts_of(item))) then
    -- For `wireloom why`. A list or a new revision wakes every work item, so its cause is not kept.
    if lane == 'fresh' or is_notable then call('HSETNX', keys.woken, item, cause) end
    if not postpone_if_looping(item, lane, cause) then
      enqueue(item, lane)
      queued[item] = lane
    end
  end
end
