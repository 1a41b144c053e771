"""`Views`: typed lookups of the fleet's topologies, Pods, Nodes and Services.

They read the shared caches through fixed `indexes`, so they need no declaration, and return `entries`.
"""
