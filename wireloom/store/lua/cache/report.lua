-- uses: cache_writer
-- Record why a reflector fails, or that it no longer does.

if not is_writer() then return fenced() end
-- A run does without a cache of children that has not synced, so it must learn when that cannot be watched.
local is_awaited = args.cache:find('~children$') and call('HGET', state_key, 'status') ~= 'synced'
if is_awaited and (call('HGET', state_key, 'error') or '') ~= args.error then announce_state() end
call('HSET', state_key, 'error', args.error)
if args.error == '' then call('HSET', state_key, 'contact', now) end
if args.absent and call('HGET', state_key, 'status') ~= 'absent' then
  -- The entries stay until a list shows what became of them: a 404 can be a passing fault.
  call('HSET', state_key, 'status', 'absent', 'position', '')
  announce_state()
end
