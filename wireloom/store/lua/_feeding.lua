-- uses: tracking
-- A feed writes one cache of one cluster, for as long as it has the lease and no newer feed has begun.

local state_key = key('state', args.cache, args.lease.cluster)
local seen_key = key('seen', args.cache, args.lease.cluster)
local disputed_key = key('disputed', args.cache, args.lease.cluster)
local provenance_key = key('provenance', args.lease.cluster)

local function may_feed()
  return holds(args.lease) and call('HGET', state_key, 'writer') == args.writer
end

local function announce_state()
  announce(topic_of(args.cache, args.lease.cluster, 's'), 'backlog')
  announce(topic_of(args.cache, '*', 's'), 'backlog')
end
