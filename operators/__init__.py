"""The operators that ship with Wireloom, one package each. No operator imports another.

In each, `app.py` declares the controllers and what they may touch, `settings.py` has the flags, `commands.py`
the commands, and any `install.py` the manifests and roles that those print. `controllers/` read and write
clusters, and ask the pure functions in `decisions/` what should be. Operators share the types in `apis` and
the helpers in `kit`.
"""
