-- uses: dispatch_gates
-- Which revision gets which keys while stages are set. See rollouts/routes.py.

local known_routes
local function routes()
  if known_routes == nil then known_routes = decode(gates().routes) end
  return known_routes and not known_routes.is_open and known_routes
end

local function detour_of(controller)
  for _, detour in pairs(routes() and routes().detours or NONE) do
    if detour.revisions[controller] then return detour end
  end
end

local ANY_REVISION = ''

-- Returns nil for a key that must go to no worker. With no cluster it gives the stable revision.
local function revision_for(controller, cluster)
  if not routes() then return ANY_REVISION end
  local detour = detour_of(controller)
  local revisions = detour and detour.clusters[cluster] and detour.revisions or routes().stable or NONE
  return revisions[controller] ~= '' and revisions[controller] or nil
end
