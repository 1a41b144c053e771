"""Network-boots each machine until it has joined its cluster, and keeps the boot services off otherwise.

resources.py    the kinds that users write, and the objects of an installation
dnsmasq.py      dnsmasq-controller's kinds, which we write
settings.py     what can be tuned
decisions/      pure functions, from objects to what should be
controllers/    read, decide, write
app.py          what each controller may read and write
services/       an installation's manifests, what runs its dnsmasq, and the inventory
commands.py     `wireloom pxe ...`
"""
