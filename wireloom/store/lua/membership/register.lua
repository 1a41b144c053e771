-- uses: registry
-- Add or update a member. Returns 0, and does nothing, while an earlier one of that name is being purged.

if not has_lock(args.lock) then return fenced() end
if call('SISMEMBER', keys.purging, args.name) == 1 then return 0 end
local before = call('HGET', keys.clusters, args.name)
if before == args.record then return 1 end

call('HSET', keys.clusters, args.name, args.record)
call('ZREM', keys.departed, args.name)
call('HDEL', keys.departed_members, args.name)
local old, new = decode(before), cjson.decode(args.record)
call(new.paused and 'SADD' or 'SREM', keys.paused, args.name)
touch_registry()
ring_scheduler()
announce_cluster(args.name)

local function covers(labels, others)
  for label, value in pairs(others) do
    if labels[label] ~= value then return false end
  end
  return true
end
if not (old and covers(old.labels, new.labels) and covers(new.labels, old.labels)) then
  announce('clusters', 'fresh')
end
return 1
