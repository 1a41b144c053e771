-- Rate limits. A subject's score in a sorted set is the time when all that it has taken is paid off.

local function owed(debts, subject)
  return math.max(0, (tonumber(call('ZSCORE', debts, subject)) or now) - now)
end

local function owe(debts, subject, seconds)
  call('ZREMRANGEBYSCORE', debts, '-inf', now)
  call('ZADD', debts, now + seconds, subject)
  local lifetime = math.ceil(seconds) + 1
  if call('TTL', debts) < lifetime then call('EXPIRE', debts, lifetime) end
end

-- Add `cost` seconds to a debt, unless that is over `limit`. Returns whether it did, and the earlier debt.
local function borrow(debts, subject, cost, limit)
  local debt = owed(debts, subject)
  local granted = debt <= limit + 0.001
  if granted then owe(debts, subject, debt + cost) end
  return granted, debt
end
