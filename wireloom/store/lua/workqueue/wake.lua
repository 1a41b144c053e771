-- uses: waking
-- Wake each of some work items.

for _, item in ipairs(args.items) do wake(item, args.lane, args.cause) end
