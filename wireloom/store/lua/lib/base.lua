-- What every script starts with. ARGV has the key prefix, the arguments as JSON, and then opaque
-- values. Object bodies travel only as such values, because cjson would alter them.

local prefix, args, FIRST_VALUE = ARGV[1], cjson.decode(ARGV[2]), 3
local NONE = {}

-- Redis serves nobody else while a script runs, so each has a budget, counted in commands: see redis/budget.py.
-- A script whose work can grow stops once that is spent, and either its caller or a sweep goes on from there.
local BUDGET, spent, redis_call = args.budget, 0, redis.call
local PAGE = math.ceil(BUDGET / 5)  -- how many members to ask for at once

local function call(...)
  spent = spent + 1
  return redis_call(...)
end

local function is_spent()
  return spent >= BUDGET
end

-- Count the bytes of a text, if there is one, and return it.
local function weighed(text)
  if text then spent = spent + #text / 400 end
  return text
end

-- Run a command once for a whole list, which may be empty. A call from Lua costs more than most commands do.
local function call_for(list, command, name)
  local replies, STEP = {}, 4000  -- `unpack` has a limit. The step is even, so that pairs stay whole.
  spent = spent + #list / 2
  for first = 1, #list, STEP do
    local reply = call(command, name, unpack(list, first, math.min(#list, first + STEP - 1)))
    for i, element in ipairs(type(reply) == 'table' and reply or NONE) do replies[first + i - 1] = element end
  end
  return replies
end

local function append(list, element, other)
  list[#list + 1] = element
  list[#list + 1] = other
end

local clock = call('TIME')
local now = clock[1] + math.floor(clock[2] / 1000) / 1000

-- The time that is `seconds` from now, as text, since a number would be formatted again for each command.
local moments = {}
local function seconds_on(seconds)
  moments[seconds] = moments[seconds] or string.format('%.3f', now + seconds)
  return moments[seconds]
end

local function decode(text)
  return text and cjson.decode(text)
end

local function set_of(list)
  local set = {}
  for _, element in ipairs(list or NONE) do set[element] = true end
  return set
end

local function hash_of(name)
  local hash, flat = {}, call('HGETALL', name)
  for i = 1, #flat, 2 do hash[flat[i]] = flat[i + 1] end
  return hash
end

-- The members of a sorted set that begin with `start`, less that start, and perhaps only those `after` one
-- such ending. No UTF-8 text has byte 255.
local function endings(name, start, most, after)
  local from = after and '(' .. start .. after or '[' .. start
  local members = call('ZRANGEBYLEX', name, from, '(' .. start .. '\255', 'LIMIT', 0, most)
  for i, member in ipairs(members) do members[i] = member:sub(#start + 1) end
  spent = spent + #members / 2
  return members
end

local function count_beginning(name, start)
  return call('ZLEXCOUNT', name, '[' .. start, '(' .. start .. '\255')
end

-- Call `visit(first value's index)` for each row of the values, until the budget is spent. Returns how many.
local function each_row(width, visit)
  local done = 0
  for i = FIRST_VALUE, #ARGV, width do
    visit(i)
    done = done + 1
    if is_spent() then break end
  end
  return done
end

local registered = {}
local function is_registered(cluster)
  if registered[cluster] == nil then
    registered[cluster] = call('HEXISTS', keys.clusters, cluster) == 1
  end
  return registered[cluster]
end

local function has_lock(lock)
  return call('HGET', keys.cluster_locks, lock.cluster) == lock.token
end

local function fenced()
  return redis.error_reply('FENCED the lock or lease has passed on')
end
