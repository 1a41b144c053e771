"""Finds each rack's routers, and makes Calico peer with them. It stands in for cni-nanny.

resources.py    the kinds
routes.py       which rack an object belongs to
settings.py     what can be tuned
decisions/      pure functions, from objects to what should be
controllers/    read, decide, write
app.py          what each controller may read and write
services/       the discovery program, which runs in each Job on a Client
commands.py     `wireloom bgp ...`
"""
