-- Redis's `maxmemory` as text, which is empty if INFO is not allowed.
local function memory_limit()
  local info = redis.pcall('INFO', 'memory')
  return type(info) == 'string' and info:match('\nmaxmemory:(%d+)') or ''
end
