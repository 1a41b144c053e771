-- uses: cache_writer
-- Record why a reflector fails, or that it no longer does.

if not is_writer() then return fenced() end
call('HSET', state_key, 'error', args.error)
if args.error == '' then call('HSET', state_key, 'contact', now) end
if args.absent and call('HGET', state_key, 'status') ~= 'absent' then
  -- The entries stay until a list shows what became of them: a 404 can be a passing fault.
  call('HSET', state_key, 'status', 'absent', 'position', '')
  announce_state()
end
