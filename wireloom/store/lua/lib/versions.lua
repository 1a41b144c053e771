-- The rule of model/versions.py. Versions stay text, because Lua rounds large numbers.

local function is_older(version, other)
  if not (version:find('^%d+$') and other:find('^%d+$')) then return false end
  return #version < #other or (#version == #other and version < other)
end
