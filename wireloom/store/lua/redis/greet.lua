-- uses: failover
-- The first call on each socket. Returns the time.

return verify_data() or tostring(now)
