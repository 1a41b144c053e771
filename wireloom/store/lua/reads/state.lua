-- uses: reading
-- Whether a cluster serves a cache's kind.

if not may_read() then return fenced() end
local state, refusal = readable_state()
if not state then return reply(refusal) end
track(topic_of(args.cache, args.cluster, 's'))
return reply({})
