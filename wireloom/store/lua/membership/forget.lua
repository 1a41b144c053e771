-- uses: tracking

for _, job in ipairs(args.jobs) do forget(job) end
