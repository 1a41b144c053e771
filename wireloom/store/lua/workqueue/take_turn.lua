-- uses: token_bucket
-- Book the next turn of a `ctx.throttle` if it comes within the caller's patience, or else say when to return.

local buckets = keys.throttle(args.name)
local granted, wait = take_token(buckets, 'turns', args.interval, args.patience)
if granted then
  call('ZREM', buckets, args.item)
  return cjson.encode({state = 'booked', wait = wait})
end

-- A key that a change has woken early keeps its place, and does not lengthen the queue again.
local place = refill_time(buckets, args.item)
if place > 0 then return cjson.encode({state = 'taken', wait = math.max(place, wait)}) end

-- Keys return one by one. Each lane has its own queue, so that a change does not wait for the whole backlog.
if args.may_queue then
  wait = math.max(wait, refill_time(buckets, args.lane))
  set_refill_time(buckets, args.lane, wait + args.interval)
  set_refill_time(buckets, args.item, wait)
end
return cjson.encode({state = 'taken', wait = wait})
