-- The webhook's replicas that are alive. The one with `id` is so for `lifetime` more seconds, or with none has left.

local alive = keys.alive('webhook')
if args.id then
  call_for(call('ZRANGEBYSCORE', alive, '-inf', now), 'HDEL', keys.webhook_replicas)
  call('ZREMRANGEBYSCORE', alive, '-inf', now)  -- A full Redis lets a script write once it has deleted.
end
if args.lifetime then
  call('HSET', keys.webhook_replicas, args.id, args.about)
  call('ZADD', alive, now + args.lifetime, args.id)
elseif args.id then
  call('ZREM', alive, args.id)
  call('HDEL', keys.webhook_replicas, args.id)
end
return call_for(call('ZRANGEBYSCORE', alive, now, '+inf'), 'HMGET', keys.webhook_replicas)
