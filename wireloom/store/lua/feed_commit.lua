-- uses: entries, feeding
-- Store a page or a batch of events, wake the jobs that they concern and save the position, as one step.
-- Values come in threes: name, entry, body.

if not may_feed() then return fenced() end
-- A Redis that has come back from a snapshot lacks the events since then, and the feed must replay them.
if args.position and call('HGET', state_key, 'position') ~= args.after then return fenced() end
local cache = open_cache(args.cache, args.lease.cluster, args.position and 'fresh' or 'backlog')
for i = FIRST_VALUE, #ARGV, 3 do
  local name, new = ARGV[i], cjson.decode(ARGV[i + 1])
  local old = entry_of(cache, name)
  if not args.position then call('SADD', seen_key, name) end
  if new.gone then
    if old and not is_older(new.version, old.version) then remove(cache, name, old) end
  elseif cache.state.rebuilding or not is_outdated(new, old) then
    put(cache, name, old, new, ARGV[i + 1], ARGV[i + 2])
  end
end
if args.position then
  call('HSET', state_key, 'position', args.position, 'floor', args.position, 'contact', now)
end
