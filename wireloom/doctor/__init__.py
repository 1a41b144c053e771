"""Whether an installation will work, for `wireloom doctor`. Nothing here writes to a cluster or to Redis.

`examination` runs the checks, each of which is a module that gives `findings`. A check takes its decisions
from the runtime's own code. Once one has found a cause, those that depend on it are left out.
"""
