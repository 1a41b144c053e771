-- uses: outside
-- Record what a watcher has seen of objects outside a cache. Values come in threes: name, version, and the
-- UID if it was deleted. Events can lag behind what a worker has seen, so `ordered` skips old ones.
-- Returns how many it has recorded.

local cache, cluster = args.cache, args.lock.cluster
if not has_lock(args.lock) then return fenced() end
return {each_row(3, function(i)
  local name, version, deleted_uid = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local known = call('HGET', keys.outside(cache, cluster), name)
  if known and not (args.ordered and is_older(version, known)) and is_read_outside(cache, cluster, name) then
    if deleted_uid ~= '' then version = '' end
    if version ~= known or (args.revised and version ~= '') then
      call('HSET', keys.outside(cache, cluster), name, version)
      wake_outside_readers(cache, cluster, name, version, deleted_uid)
    end
  end
end)}
