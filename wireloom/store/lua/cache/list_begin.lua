-- uses: cache_writer
-- Start a list. Until it ends, the cache answers only what both its old and its new shape provide.

if not is_writer() then return fenced() end
local before, both = set_of(decode(call('HGET', state_key, 'provides'))), {}
for _, ability in ipairs(args.provides) do
  if before[ability] then both[#both + 1] = ability end
end
call('UNLINK', seen_key, disputed_key)
call('HDEL', provenance_key, args.cache .. ' replay_from')
call('HSET', provenance_key, call('HGET', state_key, 'kind') .. ' listed', now)
call('HSET', state_key, 'position', '', 'shape', args.shape, 'provides', cjson.encode(both),
  'namespaced', args.namespaced and 'yes' or 'no', 'names', table.concat(args.names, ' '))
if args.rebuild then
  -- The server has been restored or replaced since it filled this cache, so stored versions mean nothing.
  call('HSET', state_key, 'status', 'syncing', 'rebuilding', 'yes', 'floor', '', 'written', '')
end
