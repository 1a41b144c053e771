-- Forget a controller's pace, and give it a revision that no code has.

call('HDEL', keys.paces, args.controller)  -- First, since a full Redis lets a script write once it has deleted.
call('HSET', keys.revisions, args.controller, 'forgotten')
