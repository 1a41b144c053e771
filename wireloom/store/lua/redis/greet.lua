-- uses: failover
-- The first call on each socket, which checks that the data can be trusted. Returns the time.

return verify_data() or tostring(now)
