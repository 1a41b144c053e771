-- A filter is a list of clauses, and each clause a list of terms of which one must be present.

local function passes(filter, terms)
  for _, clause in ipairs(filter) do
    local found = false
    for _, term in ipairs(clause) do found = found or terms[term] end
    spent = spent + #clause / 50
    if not found then return false end
  end
  return true
end
