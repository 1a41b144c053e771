-- Record that a controller is done with a cluster that is leaving.

if is_registered(args.cluster) then call('SADD', keys.cleaned(args.cluster), args.controller) end
