-- Token buckets, kept as a sorted set in which each subject's score is the time when its bucket is full again.

local COOLDOWN = 'hold'  -- the subject whose refill time is what is left of a cluster's cooldown

local function refill_time(buckets, subject)
  return math.max(0, (tonumber(call('ZSCORE', buckets, subject)) or now) - now)
end

local function set_refill_time(buckets, subject, seconds)
  call('ZREMRANGEBYSCORE', buckets, '-inf', now)
  call('ZADD', buckets, now + seconds, subject)
  local lifetime = math.ceil(seconds) + 1
  if call('TTL', buckets) < lifetime then call('EXPIRE', buckets, lifetime) end
end

-- Take a token that needs `cost` seconds to come back, unless the bucket needs over `limit` seconds to refill.
-- Returns whether it took one, and the refill time before that.
local function take_token(buckets, subject, cost, limit)
  local wait = refill_time(buckets, subject)
  local granted = wait <= limit + 0.001
  if granted then set_refill_time(buckets, subject, wait + cost) end
  return granted, wait
end
