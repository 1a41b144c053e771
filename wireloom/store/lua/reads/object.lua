-- uses: reading
-- One object. The one named `routed` wakes the work item anyway, so its read is not tracked.

if not may_read() then return fenced() end
local state, refusal = readable_state()
if not state then return reply(refusal) end
if state.namespaced and args.namespace == '' then return reply({needs_namespace = true}) end
local name = (state.namespaced and args.namespace or '') .. '/' .. args.name
if name ~= args.routed then track(topic_of(args.cache, args.cluster, 'o', name)) end
if state.unwatched then return reply({name = name, unwatched = true}) end
return reply({name = name}, {call('HGET', keys.bodies(args.cache, args.cluster), name)})
