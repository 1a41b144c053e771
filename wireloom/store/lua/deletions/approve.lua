-- uses: waking, deletions/held
-- Approve deletions. Values come in pairs: a work item, and the id of one of its deletions or, after the last
-- of those, ''. Returns how many it has done.

return {each_row(2, function(i)
  local item, id = ARGV[i], ARGV[i + 1]
  if not is_braked(item) then return end  -- Its cause has been undone since it was listed.
  if id ~= '' then return call('SADD', keys.approved(item), id) end
  unlist_held(item)
  call('HSET', keys.braked, item, '')
  wake(item, 'fresh', 'approval')
end)}
