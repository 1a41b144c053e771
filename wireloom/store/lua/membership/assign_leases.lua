-- Make a process the keeper of each of its Leases that has none, or whose keeper has fewer Leases than it has.
-- One list shows every Lease, so the fewer keepers the better. Returns the positions of those that it keeps.

local me, kept = #args.leases .. ' ' .. args.process, {}
for i, lease in ipairs(args.leases) do
  local keeper = call('GET', keys.lease_keeper(lease))
  if not keeper or keeper == me or tonumber(keeper:match('^%d+')) < #args.leases then
    -- A full Redis lets a script write once it has deleted.
    if #kept == 0 then call('DEL', keys.lease_keeper(lease)) end
    call('SET', keys.lease_keeper(lease), me, 'PX', args.milliseconds)
    append(kept, i - 1)
  end
end
return kept
