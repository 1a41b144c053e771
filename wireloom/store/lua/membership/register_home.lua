-- uses: registry
-- Make the home cluster a member, if there is none yet. Returns the name that it has.

if call('HSETNX', keys.meta, 'home', args.name) == 1 then
  call('HSET', keys.clusters, args.name, args.record)
  touch_registry()
end
return call('HGET', keys.meta, 'home')
