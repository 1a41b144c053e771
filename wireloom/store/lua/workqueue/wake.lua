-- uses: queue

for _, job in ipairs(args.jobs) do wake(job, args.lane, args.cause) end
