-- uses: entries, cache_writer
-- Store a page or a batch of events, wake the jobs that they concern and save the position, as one step.
-- Values come in threes: name, entry, body.
-- A page's objects that conflict with stored ones are left out, and their names and stored bodies returned.
-- They come again with `revised`, which names those that really differ.
-- For events it returns whether a worker has disputed the cache.

if not may_feed() then return fenced() end
-- A Redis that has come back from a snapshot lacks the events since then, and the feed must replay them.
if args.position and call('HGET', state_key, 'position') ~= args.after then return fenced() end
local cache = open_cache(args.cache, args.lease.cluster, args.position and 'fresh' or 'backlog')
local revised, conflicts = set_of(args.revised), {}
for i = FIRST_VALUE, #ARGV, 3 do
  local name, new = ARGV[i], cjson.decode(ARGV[i + 1])
  local old = entry_of(cache, name)
  if not args.position then call('SADD', seen_key, name) end
  local conflict = not (args.position or args.revised) and conflicting_body(cache, name, old, new, ARGV[i + 2])
  if new.gone then
    if old and not is_older(new.version, old.version) then remove(cache, name, old) end
  elseif conflict then
    append(conflicts, name, conflict)
  elseif revised[name] and old and not old.gone and old.version == new.version then
    put(cache, name, old, new, ARGV[i + 1], ARGV[i + 2], true)
  elseif cache.state.rebuilding or not is_outdated(new, old) then
    put(cache, name, old, new, ARGV[i + 1], ARGV[i + 2])
  end
end
if not args.position then return conflicts end
call('HSET', state_key, 'position', args.position, 'floor', args.position, 'contact', now)
if args.replay_from then call('HSET', provenance_key, args.cache .. ' replay_from', args.replay_from) end
return call('EXISTS', disputed_key)
