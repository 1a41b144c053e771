"""Child processes that leave nothing running, however they or their parent end.

A `Process` runs a program and a `Fork` a function. Both are a `Child`, which leads its own process group.
The `Supervisor` restarts children that exit. If the parent dies, the `reaper` stops them as the parent would.
"""
