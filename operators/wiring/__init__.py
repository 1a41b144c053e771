"""Makes a point-to-point Ethernet wire of each Link, between Pods anywhere in the fleet.

resources.py    the Nephio kinds, which users write
records.py      our own kinds: a Link's VNI, and what each host is to hold
indexes.py      finding those by their holder
settings.py     what can be tuned
decisions/      pure functions, from objects to what should be
controllers/    read, decide, write
app.py          what each controller may read and write
agent/          runs on each host, on a Client, and builds the devices
services/       the agent's manifests, and the list and the drawing of the wires
commands.py     `wireloom wiring ...`
"""
