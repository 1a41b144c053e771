-- uses: deletions/latches
-- Returns the notes that the Lease should have, and whether it is known to have them.
-- Given `args.notes`, which are those that it has, a Redis that has lost its latches takes them back.

if args.notes and not knows_latches() then
  for brake, note in pairs(args.notes) do
    call('HSET', keys.latches, brake, note)
    call('SADD', keys.restored_latches, brake)
    call('SADD', keys.controllers, brake:match('^[^/]*'))  -- so that `queue forget` takes the name
  end
  call('HSET', keys.meta, 'latches_read', last_loss(), 'latches_saved', cjson.encode(args.notes))
end

local notes, saved, is_saved = {}, saved_latches(), knows_latches()
for brake, note in pairs(hash_of(keys.latches)) do
  if is_latched(brake) then notes[brake] = note else call('HDEL', keys.latches, brake) end
  is_saved = is_saved and saved[brake] == notes[brake]
end
for brake in pairs(saved) do is_saved = is_saved and notes[brake] ~= nil end
return {cjson.encode(notes), is_saved}
