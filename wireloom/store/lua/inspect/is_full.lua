-- uses: memory
-- Whether Redis refuses writes for lack of memory. Used memory cannot tell: a call's own arguments count
-- towards it, so just under the limit a large call is refused while a small one passes.

local probe = redis.pcall('SETRANGE', keys.full, 0, '')  -- a write that changes nothing
if type(probe) == 'table' and probe.err and probe.err:find('maxmemory') then return 1 end

local limit_then = call('GET', keys.full)
if not limit_then then return 0 end
local limit = memory_limit()
local has_changed = limit ~= '' and limit_then ~= '' and limit ~= limit_then
return has_changed and 0 or 1
