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

-- Which of a kind's caches would hold an object of that namespace in the ticket's cluster.
local function cache_for(caches, namespace)
  local cache = caches[namespace] or caches['']
  local state = cache and readable(cache, record.cluster)
  return state and state.namespaced == (namespace ~= '') and cache
end

-- Redis has lost writes, and the watches may not have brought them back yet: see _history.lua.
local doubted = call('EXISTS', key('behind')) == 1
  and (call('HEXISTS', key('meta'), 'doubted') == 1 or call('HEXISTS', key('behind'), record.cluster) == 1)

local jobs = {}
for i, job in ipairs(call('LRANGE', key('batch', args.ticket), 0, -1)) do
  call('DEL', key('causes', job))
  local name, namespace = job:match('^[^/]+/(([^/]*)/.+)$')
  local primary = cache_for(args.primaries, namespace)
  if primary then fetch(primary, record.cluster, name) end
  local reads = reads_of(job)
  for _, caches in ipairs(#reads == 0 and args.owned or NONE) do
    -- With nothing to go by, expect it to look for children of its own name.
    local cache = cache_for(caches, namespace)
    if cache then reads[#reads + 1] = track_for(job, topic_of(cache, record.cluster, 'o', name)) end
  end
  for j = 1, math.min(#reads, args.prefetch) do
    local cache, cluster, object = reads[j]:match('^([^|]+)|([^|]+)|o|(%Z+)')
    if cache then fetch(cache, cluster, object) end
  end
  jobs[i] = {
    job = job,
    reads = reads,
    memo = call('HGET', key('memos'), job),
    trouble = call('HGET', key('troubles'), job),
    suspect = doubted or call('SISMEMBER', key('suspects'), job) == 1,
  }
end
return reply({jobs = jobs, names = names, member = call('HGET', key('clusters'), record.cluster)}, bodies)
