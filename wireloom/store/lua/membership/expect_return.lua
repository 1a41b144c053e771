-- uses: registry
-- Begin the grace of a cluster that is not registered, unless it has begun.

if not has_lock(args.lock) then return fenced() end
if not (is_registered(args.name) or call('ZSCORE', keys.departed, args.name)) then
  begin_grace(args.name, args.record, args.grace)
end
