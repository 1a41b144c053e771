-- uses: registry
-- Make the home cluster a member, if there is none yet. Returns the name that it has.

if call('HSETNX', key('meta'), 'home', args.name) == 1 then
  call('HSET', key('clusters'), args.name, args.record)
  touch_registry()
end
return call('HGET', key('meta'), 'home')
