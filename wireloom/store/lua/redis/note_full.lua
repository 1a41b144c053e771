-- uses: memory
-- Record for `lifetime` seconds that Redis has refused a call for lack of memory, and what its limit was.

call('DEL', keys.full)  -- A full Redis lets a script write once it has deleted.
call('SET', keys.full, memory_limit(), 'EX', args.lifetime)
