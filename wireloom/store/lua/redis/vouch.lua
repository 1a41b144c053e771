-- Leave a token for `greet.lua` to find, which shows that its socket leads to the same server as this one.

local key = keys.vouched(args.token)
call('DEL', key)  -- A full Redis lets a script write once it has deleted.
call('SET', key, 1, 'EX', args.lifetime)
