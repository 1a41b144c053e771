-- What every script starts with. ARGV holds the key prefix, the arguments as JSON, and then opaque
-- values. Object bodies travel only as such values, because cjson would alter them.

local call = redis.call
local prefix, args, FIRST_VALUE = ARGV[1], cjson.decode(ARGV[2]), 3
local NONE = {}

local function key(...)
  return prefix .. table.concat({...}, ':')
end

local clock = call('TIME')
local now = clock[1] + math.floor(clock[2] / 1000) / 1000

local function decode(text)
  return text and cjson.decode(text)
end

local function set_of(list)
  local set = {}
  for _, item in ipairs(list or NONE) do set[item] = true end
  return set
end

local function hash_of(name)
  local hash, flat = {}, call('HGETALL', name)
  for i = 1, #flat, 2 do hash[flat[i]] = flat[i + 1] end
  return hash
end

-- The members of a sorted set that begin with `start`, less that start. No UTF-8 text holds byte 255.
local function endings(name, start)
  local members = call('ZRANGEBYLEX', name, '[' .. start, '(' .. start .. '\255')
  for i, member in ipairs(members) do members[i] = member:sub(#start + 1) end
  return members
end

local registered = {}
local function is_registered(cluster)
  if registered[cluster] == nil then
    registered[cluster] = call('HEXISTS', key('clusters'), cluster) == 1
  end
  return registered[cluster]
end

local function holds(lease)
  return call('HGET', key('leases'), lease.cluster) == lease.token
end

local function fenced()
  return redis.error_reply('FENCED the lease has passed on')
end
