"""Keeps a pool of ready network labs for each contest problem, and hands them out.

resources.py    the kinds, from which the CRDs are printed
admission.py    what those CRDs have the API server refuse
settings.py     what can be tuned
decisions/      pure functions, from objects and the time to what should be
revisions.py    reading a Problem's current template, for the pool and the gateway
controllers/    one file each: read, decide, write
app.py          what each controller may read and write
services/       what runs beside the operator, on a Client: the gateway and the gauges
commands.py     `wireloom problems ...`
"""
