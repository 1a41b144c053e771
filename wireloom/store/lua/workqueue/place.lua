-- uses: tracking
-- A fan-out's coordinator sets the placements of its delivery keys. Values come in pairs: a work item, and its
-- placement or '' for none. Returns how many it has done.

if call('HGET', keys.dispatched, args.item) ~= args.ticket then return fenced() end

return {each_row(2, function(i)
  local item, placement = ARGV[i], ARGV[i + 1]
  local is_running = call('HEXISTS', keys.dispatched, item) == 1
  if placement == '' then
    call('HDEL', keys.placements, item)
    if is_running then wake(item, args.lane, 'placement') else forget(item) end
  elseif call('HGET', keys.placements, item) ~= placement then
    call('HSET', keys.placements, item, placement)
    call('HDEL', keys.fulfilled, item)
    call('HDEL', keys.last_failures, item)  -- The status must not blame an edit for an earlier failure.
    wake(item, args.lane, args.cause, true)
  elseif not is_about_to_run(item) and call('HGET', keys.fulfilled, item) ~= placement
      and call('HEXISTS', keys.last_failures, item) == 0 then
    -- Its run found the placement out of date, or its cluster was removed for a while.
    wake(item, args.lane, 'placement', true)
  end
end)}
