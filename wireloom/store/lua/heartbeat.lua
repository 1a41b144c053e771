-- uses: queue
-- Say that a process is alive for `lifetime` more seconds, or with none that it has left.

local alive = key('alive', args.role)
for _, id in ipairs(call('ZRANGEBYSCORE', alive, '-inf', now)) do
  call('ZREM', alive, id)
  call('HDEL', key('processes'), id)
end
if args.lifetime then
  call('HSET', key('processes'), args.id, args.about)
  if call('ZADD', alive, now + args.lifetime, args.id) == 1 then ring_scheduler() end
else
  call('ZREM', alive, args.id)
  call('HDEL', key('processes'), args.id)
end
