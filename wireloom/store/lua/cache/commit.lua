-- uses: entries, cache_writer
-- Store a list's page or a batch of events, wake the work items that they concern and, for events, save the
-- resource version, all as one step. Values come in threes: name, entry, body.
-- A page's objects that conflict with stored ones are left out, and their names and stored bodies returned.
-- They come again with `revised`, which names those that really differ.
-- For events it returns whether a worker has disputed the cache.

if not is_writer() then return fenced() end
local is_page = not args.resource_version
-- A Redis that has come back from a snapshot lacks the events since then, and the reflector must replay them.
if not is_page and call('HGET', state_key, 'position') ~= args.after then return fenced() end
local cache = open_cache(args.cache, args.lock.cluster, is_page and 'backlog' or 'fresh')
local revised, conflicts = set_of(args.revised), {}
for i = FIRST_VALUE, #ARGV, 3 do
  local name, new = ARGV[i], cjson.decode(ARGV[i + 1])
  local old = entry_of(cache, name)
  if is_page then call('SADD', seen_key, name) end
  local conflict = is_page and not args.revised and conflicting_body(cache, name, old, new, ARGV[i + 2])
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
if is_page then return conflicts end
call('HSET', state_key, 'position', args.resource_version, 'floor', args.resource_version, 'contact', now)
if args.replay_from then call('HSET', provenance_key, args.cache .. ' replay_from', args.replay_from) end
return call('EXISTS', disputed_key)
