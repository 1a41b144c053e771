-- uses: tracking
-- Drop all that is remembered of some work items.

for _, item in ipairs(args.items) do forget(item) end
