-- uses: entries, cache_writer
-- Store a list's page or a batch of events, wake the work items that they concern and, for events, save the
-- resource version, all as one step. Values come in threes: name, entry, body. Returns first how many it
-- has stored, and the caller sends the rest again.
-- A page's objects that conflict with stored ones are left out, and their names and stored bodies returned.
-- They come again as `compared`, and those that really differ as `revised` too.
-- For events it returns the saved resource version, and whether a worker has disputed the cache.

if not is_writer() then return fenced() end
local is_page = not args.resource_version
-- A Redis that has come back from a snapshot lacks the events since then, and the reflector must replay them.
if not is_page and call('HGET', state_key, 'position') ~= args.after then return fenced() end
local has_objects = #ARGV >= FIRST_VALUE  -- A bookmark has none.
local cache = has_objects and open_cache(args.cache, args.lock.cluster, is_page and 'backlog' or 'fresh')
local conflicts, reached = {}, nil
local may_conflict = is_page and not (args.compared or args.revised)
local done = each_row(3, function(i)
  local name, new = ARGV[i], cjson.decode(ARGV[i + 1])
  reached = new.version
  local old = entry_of(cache, name)
  if is_page then call('SADD', seen_key, name) end
  local conflict = may_conflict and conflicting_body(cache, name, old, new, ARGV[i + 2])
  if new.gone then
    if old and not is_older(new.version, old.version) then remove(cache, name, old) end
  elseif conflict then
    append(conflicts, name, conflict)
  elseif args.revised and old and not old.gone and old.version == new.version then
    put(cache, name, old, new, ARGV[i + 1], ARGV[i + 2], true)
  elseif cache.state.rebuilding or not is_outdated(new, old) then
    put(cache, name, old, new, ARGV[i + 1], ARGV[i + 2])
  end
end)
if is_page then return {done, conflicts} end
if done == args.rows_left then
  reached = args.resource_version  -- A bookmark may have followed the last event.
  if args.replay_from then call('HSET', provenance_key, args.cache .. ' replay_from', args.replay_from) end
end
call('HSET', state_key, 'position', reached, 'floor', reached, 'contact', now)
return {done, reached, call('EXISTS', disputed_key)}
