"""Runs a Nokia SR Linux Pod for each Srlinux, and loads its startup config. It stands in for srl-controller.

resources.py    the kinds
progress.py     how far a Pod's config has come
settings.py     what can be tuned
decisions/      pure functions, from objects to what should be
scripts/        what runs in the Pod before SR Linux does
controllers/    read, decide, write
app.py          what each controller may read and write
services/       the device's command line, by exec or SSH, and the manifests that KNE expects
commands.py     `wireloom srlinux ...`
"""
