-- The bodies of the objects whose names are the values. Returns first how many it has read.

local bodies = {}
local done = each_row(1, function(i)
  bodies[#bodies + 1] = weighed(call('HGET', keys.bodies(args.cache, args.cluster), ARGV[i]))
end)
return {done, bodies}
