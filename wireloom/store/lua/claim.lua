-- uses: reading
-- Start a ticket's run, once. With each job come its own object and those that it read last time:
-- a later change to any of them wakes the job, so they need no further tracking.

local record = decode(call('HGET', key('tickets'), args.ticket))
if not record or record.worker then return false end
record.worker, record.started = args.worker, now
call('HSET', key('tickets'), args.ticket, cjson.encode(record))
call('ZADD', key('deadlines'), now + args.lease, args.ticket)

local states, fetched, names, bodies = {}, {}, {}, {}

local function readable(cache, cluster)
  local id = topic_of(cache, cluster)
  states[id] = states[id] or state_of(cache, cluster, {'full'})
  return is_registered(cluster) and states[id].status == 'synced' and states[id]
end

local function fetch(cache, cluster, name)
  local topic = topic_of(cache, cluster, 'o', name)
  if not fetched[topic] and readable(cache, cluster) then
    fetched[topic], names[#names + 1] = true, topic
    bodies[#names] = call('HGET', key('bodies', cache, cluster), name)
  end
end

local jobs = {}
for i, job in ipairs(call('LRANGE', key('batch', args.ticket), 0, -1)) do
  call('DEL', key('causes', job))
  local namespace, name = job:match('^[^/]+/([^/]*)/(.+)$')
  local primary = args.primaries[namespace] or args.primaries['']
  local state = primary and readable(primary, record.cluster)
  if state and state.namespaced == (namespace ~= '') then
    fetch(primary, record.cluster, namespace .. '/' .. name)
  end
  local reads = reads_of(job)
  for j = 1, math.min(#reads, args.prefetch) do
    local cache, cluster, object = reads[j]:match('^([^|]+)|([^|]+)|o|(%Z+)')
    if cache then fetch(cache, cluster, object) end
  end
  jobs[i] = {
    job = job,
    reads = reads,
    memo = call('HGET', key('memos'), job),
    trouble = call('HGET', key('troubles'), job),
    suspect = call('SISMEMBER', key('suspects'), job) == 1,
  }
end
return reply({jobs = jobs, names = names, member = call('HGET', key('clusters'), record.cluster)}, bodies)
