-- uses: outside
-- Of some objects outside a cache, forget those that nothing reads any more. Returns the names of the rest.

local kept = {}
for _, name in ipairs(args.names) do
  if is_read_outside(args.cache, args.cluster, name) then append(kept, name) end
end
return kept
