-- uses: tracking
-- A feed writes one cache of one cluster, for as long as it has the lease and no newer feed has begun.

local state_key = keys.state(args.cache, args.lease.cluster)
local seen_key = keys.seen(args.cache, args.lease.cluster)
local disputed_key = keys.disputed(args.cache, args.lease.cluster)
local provenance_key = keys.provenance(args.lease.cluster)

local function may_feed()
  return holds(args.lease) and call('HGET', state_key, 'writer') == args.writer
end

local function announce_state()
  announce(topic_of(args.cache, args.lease.cluster, 's'), 'backlog')
  announce(topic_of(args.cache, '*', 's'), 'backlog')
end
