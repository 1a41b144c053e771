-- Rewriting a JSON record of which a later release may know more fields. See records.py.

local function blank(text)
  return ('_'):rep(#text)
end

-- The JSON object `changes`, with the other fields of `stored`, if there is such a record. Those are copied
-- as text, because cjson would round their numbers and turn their empty lists into objects.
local function rewritten(stored, changes)
  if not stored then return changes end
  local fields, changed, body = {changes:sub(2, -2)}, cjson.decode(changes), stored:match('{%s*(.*)}')
  local outline = body:gsub('\\.', blank):gsub('%b""', blank):gsub('%b{}', blank):gsub('%b[]', blank)
  for first, after in outline:gmatch('()[^,]+()') do
    local field = body:sub(first, after - 1)
    if changed[next(cjson.decode('{' .. field .. '}'))] == nil then append(fields, field) end
  end
  return '{' .. table.concat(fields, ',') .. '}'
end
