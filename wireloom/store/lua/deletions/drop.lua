-- uses: deletions/held
-- Drop what is held or approved of the work items that are the values. Returns how many it has done.

return {each_row(1, function(i) drop_held(ARGV[i]) end)}
