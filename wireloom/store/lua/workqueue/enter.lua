-- Join the installation's processes, unless they have another scope and the caller does not insist.
-- Returns this Redis's token, and the scope that is in force.

local meta = keys.meta
local scope, ends = unpack(call('HMGET', meta, 'scope', 'scope_ends'))
call('HSETNX', meta, 'token', args.token)
if scope and scope ~= args.scope then
  if tonumber(ends) > now and not args.insist then return {call('HGET', meta, 'token'), scope} end
  -- The old scope may have left work undone. Schedulers queue every key when a revision goes, so add a false one.
  for controller, known in pairs(hash_of(keys.revisions)) do
    call('HSET', keys.revisions, controller, known .. ' rescoped')
  end
end
call('HSET', meta, 'scope', args.scope, 'scope_ends', now + args.lifetime, 'only', cjson.encode(args.only))
return {call('HGET', meta, 'token'), args.scope}
