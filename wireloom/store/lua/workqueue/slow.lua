-- Have some work items rest between their runs, for `lifetime` seconds from now. `rests` is by work item.

for item, seconds in pairs(args.rests) do call('SET', keys.slowed(item), seconds, 'EX', args.lifetime) end
call('SET', keys.slowing, 1, 'EX', args.lifetime)
