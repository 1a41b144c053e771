-- Trip a cluster's circuit breaker.

if is_registered(args.cluster) then call('SADD', keys.tripped, args.cluster) end
