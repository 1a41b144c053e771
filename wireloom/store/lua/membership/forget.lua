-- uses: tracking
-- Drop all that is remembered of the work items that are the values. Returns how many are done.

for i = FIRST_VALUE, #ARGV do
  if (i > FIRST_VALUE and is_spent()) or not forget(ARGV[i]) then return {i - FIRST_VALUE} end
  call('HDEL', keys.placements, ARGV[i])
end
return {#ARGV - FIRST_VALUE + 1}
