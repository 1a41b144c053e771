-- uses: tracking
-- A reflector may write its cache while its watcher has the cluster's lock and no newer writer has opened it.

local state_key = keys.state(args.cache, args.lock.cluster)
local seen_key = keys.seen(args.cache, args.lock.cluster)
local disputed_key = keys.disputed(args.cache, args.lock.cluster)
local provenance_key = keys.provenance(args.lock.cluster)

local function is_writer()
  return has_lock(args.lock) and call('HGET', state_key, 'writer') == args.writer
end

local function announce_state()
  announce(topic_of(args.cache, args.lock.cluster, 's'), 'backlog')
  announce(topic_of(args.cache, '*', 's'), 'backlog')
end
