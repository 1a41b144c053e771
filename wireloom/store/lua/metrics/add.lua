-- Add what a process has counted to the totals of operators' metrics.
-- A row is a metric's id and definition, one set of labels, and the amounts for its samples.
-- Each process numbers its rows, so one that is sent again after a lost reply counts once.

local progress, opened = keys.metric_progress(args.process), {}
local number, added = args.rows_in_all - args.rows_left, tonumber(call('GET', progress)) or 0
local long_ago = now - args.retention
-- A full Redis refuses a script only if its first write needs memory.
call('SET', progress, string.format('%d', added), 'EX', args.retention)

-- Forget what no process has reported for long. Returns whether the metric has, or can get, a place.
local function open(id, definition)
  call('ZREMRANGEBYSCORE', keys.metric_definitions, '-inf', long_ago)
  local is_known = call('ZSCORE', keys.metric_definitions, definition)
  if not is_known and call('ZCARD', keys.metric_definitions) >= args.most_metrics then return false end
  call('ZADD', keys.metric_definitions, now, definition)
  local stale = call('ZRANGEBYSCORE', keys.metric_seen(id), '-inf', long_ago, 'LIMIT', 0, PAGE)
  call_for(stale, 'HDEL', keys.metric_totals(id))
  call_for(stale, 'ZREM', keys.metric_seen(id))
  return true
end

local function add(id, labels, amounts)
  local totals = keys.metric_totals(id)
  local before = call('HGET', totals, labels)
  if not before and call('HLEN', totals) >= args.most_label_sets then return end
  local next_total, sums = (before or ''):gmatch('%S+'), {}
  for amount in amounts:gmatch('%S+') do
    append(sums, string.format('%.17g', (before and tonumber(next_total()) or 0) + tonumber(amount)))
  end
  spent = spent + #sums / 2
  call('HSET', totals, labels, table.concat(sums, ' '))
  call('ZADD', keys.metric_seen(id), now, labels)
end

local done = each_row(4, function(i)
  number = number + 1
  if number <= added then return end
  local id = ARGV[i]
  if opened[id] == nil then opened[id] = open(id, ARGV[i + 1]) end
  if opened[id] then add(id, weighed(ARGV[i + 2]), ARGV[i + 3]) end
end)

for id in pairs(opened) do
  call('EXPIRE', keys.metric_totals(id), args.retention)
  call('EXPIRE', keys.metric_seen(id), args.retention)
end
call('SET', progress, string.format('%d', math.max(number, added)), 'EX', args.retention)
return {done}
