-- uses: failover, sweeps
-- Say that a process is alive for `lifetime` more seconds, or with none that it has left.

local refusal, server_id = verify_data()  -- a proxy can keep a socket open across a failover
if refusal then return refusal end

local alive = keys.alive(args.role)
for _, id in ipairs(call('ZRANGEBYSCORE', alive, '-inf', now)) do call('HDEL', keys.processes, id) end
call('ZREMRANGEBYSCORE', alive, '-inf', now)  -- A full Redis lets a script write once it has deleted.
if args.lifetime then
  mark_data(server_id)
  review_catching_up()
  step_sweeps(now - 2)  -- Sweeps are the schedulers' work, but one of an earlier release does not know them.
  call('HSET', keys.processes, args.id, args.about)
  local lifetime = math.ceil(args.lifetime * 1000)
  if args.threads then call('SET', keys.threads(args.id), args.threads, 'PX', lifetime) end
  if args.coroutines then call('SET', keys.coroutines(args.id), args.coroutines, 'PX', lifetime) end
  if args.profile then call('SET', keys.profile(args.id), args.profile, 'PX', lifetime) end
  if args.has_stages then call('HSETNX', keys.meta, 'routes', '{}') end  -- No key runs until they are known.
  if call('ZADD', alive, now + args.lifetime, args.id) == 1 then ring_scheduler() end
else
  call('ZREM', alive, args.id)
  call('DEL', keys.threads(args.id), keys.coroutines(args.id), keys.profile(args.id))
  call('HDEL', keys.processes, args.id)
  ring_scheduler()
end
