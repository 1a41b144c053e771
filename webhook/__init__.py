"""The webhook role: it answers the API servers' admission requests with the operators' handlers.

Every `Replica` serves. A request passes the `server`, which knows its cluster by a token in the path, and
goes on to `handling/`. The oldest replica is also the `registrar`, which keeps each cluster's webhook
configurations. `tls/` has the keys that all replicas share.
"""

from .role import prepare, run

__all__ = ["prepare", "run"]
