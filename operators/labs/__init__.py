"""Runs containerlab topologies across the fleet, and lets Problem pools keep them in stock.

resources.py    the kinds
settings.py     what can be tuned
topology/       from containerlab's YAML to nodes and links, with all that is wrong or ignored in it
decisions/      pure functions, from those to objects, places and status
controllers/    read, decide, write
app.py          what each controller may read and write
services/       what runs on a Client: deploying from a file, and the SSH gateway
commands.py     `wireloom lab ...`
"""
