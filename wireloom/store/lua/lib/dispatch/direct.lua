-- uses: queue, dispatch_gates, dispatch/batches, rollouts/routes
-- Dispatching a changed key in the call that wakes it, on a scheduler's offer: see broker/offers.py.

local known_offer
local function offer()
  if known_offer == nil then known_offer = decode(call('GET', keys.offer)) end
  return known_offer
end

local function has_room(controller)
  local most = offer() and offer().most_batches[controller]
  return most and call('HLEN', keys.batch_leases) < most
end

local function is_cleared(controller, cluster)
  return not (routes() or gates().opens_at > now or is_paused(cluster) or is_left_out(cluster))
    and call('SISMEMBER', keys.paused, cluster) == 0
    and may_run(controller)
end

-- Returns whether it has dispatched the work item. Whatever is out of the ordinary is left to the schedulers.
local function dispatch_directly(item)
  local controller, cluster = parts_of(item)
  local fresh, backlog = keys.sub_queue(controller, 'fresh', cluster), keys.sub_queue(controller, 'backlog', cluster)
  local is_ordinary = not rung and has_room(controller) and is_cleared(controller, cluster)
    and call('EXISTS', fresh, backlog) == 0
    and call('SISMEMBER', keys.suspects, item) == 0
    and not item:find('[^%w%-._:/]')  -- Another character might need an escape in the message.
  if not is_ordinary then return false end
  local ticket = string.format(offer().ticket, call('INCR', keys.turn) % 2 ^ 24)
  local lease = {controller = controller, lane = 'fresh', cluster = cluster, since = now}
  open_batch(ticket, lease, {item}, offer().lease_seconds)
  call('SADD', keys.controllers, controller)
  local blanks = {ticket = ticket, controller = controller, key = item:sub(#controller + 2)}
  call('LPUSH', keys.celery .. controller, (offer().message:gsub('<(%l+)>', blanks)))
  return true
end
