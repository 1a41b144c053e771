-- uses: deletions/held, deletions/latches
-- Count one deletion, or hold it. Returns a Verdict: see deletions/brakes.py.

if call('HGET', keys.dispatched, args.item) ~= args.ticket then return fenced() end
if not knows_latches() then return 'unknown' end

local brake, item, id = args.brake, args.item, args.id
local recent, start = keys.recent_deletions(brake.name, brake.group), seconds_on(-args.window)
local note = call('HGET', keys.latches, brake.name)
local latched_at = note and tonumber(note:match('^limit=(%d+)')) or math.huge

local function is_recent(one)
  return (tonumber(call('ZSCORE', recent, one)) or 0) > tonumber(start)
end

local function is_approved(one)
  return call('SISMEMBER', keys.approved(item), one) == 1
end

local function is_within_limit()
  local count = call('ZCOUNT', recent, '(' .. start, '+inf')
  for _, one in ipairs(brake.together[1] and brake.together or {id}) do
    if not is_recent(one) then count = count + 1 end
  end
  return count <= brake.limit
end

local is_repeat = not brake.together[1] and is_recent(id)
local is_raised = brake.setting > latched_at
local is_free = is_raised or not is_latched(brake.name, brake.group)
if is_repeat or is_approved(id) or is_approved(args.part_of) or (is_free and is_within_limit()) then
  local stale = math.min(call('ZCOUNT', recent, '-inf', start), PAGE)
  if stale > 0 then call('ZREMRANGEBYRANK', recent, 0, stale - 1) end
  call('ZADD', recent, seconds_on(0), id)
  call('EXPIRE', recent, args.window)
  return 'admitted'
end

-- Each latching has a note of its own, so that a slow removal of an earlier one from the Lease conflicts.
if is_raised or not (note and is_latched(brake.name)) then
  note = string.format('limit=%d since=%d.%06d', brake.setting, clock[1], clock[2])
  call('HSET', keys.latches, brake.name, note)
end
local member = table.concat({brake.name, brake.group, item}, '\0')
if call('HGET', keys.braked, item) ~= member then
  unlist_held(item)
  call('HSET', keys.braked, item, member)
  call('ZADD', keys.held_keys, 0, member)
  call('HSET', keys.held_deletions, item, args.listed)  -- The whole list comes when the run is settled.
end
return saved_latches()[brake.name] == note and 'held' or 'unsaved'
