-- uses: base

if is_registered(args.cluster) then call('SADD', key('tripped'), args.cluster) end
