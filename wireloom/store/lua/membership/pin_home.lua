-- Pin the installation to a home cluster, unless it has another. Returns that one's addresses if so.

local meta, addresses = keys.meta, keys.home_addresses
local identity = call('HGET', meta, 'home_identity')
if not identity then  -- The registry may know the home cluster of an installation that has no pin yet.
  local home = call('HGET', meta, 'home')
  identity = (home and decode(call('HGET', keys.clusters, home)) or NONE).identity or ''
end

local fits = identity == args.identity
if identity == '' or args.identity == '' then
  fits = call('SISMEMBER', addresses, args.address) == 1 or call('EXISTS', addresses) == 0
end
if not fits then return call('SMEMBERS', addresses) end
if args.only_check then return false end
call('HSET', meta, 'home_identity', identity ~= '' and identity or args.identity)
call('SADD', addresses, args.address)
return false
