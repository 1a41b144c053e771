"""How `--read-only`, `--only-cluster` and `plan` reach a `Client` that an operator has made itself.

The limits hold for the whole process, since such a Client may be made at import and used in any thread.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..kube.client import KubeClient
from ..kube.protocol import KubeApi
from .scope import Scope


@dataclass(frozen=True)
class ClientLimits:
    scope: Scope = field(default_factory=Scope)
    dry_run_client: Callable[[KubeClient], KubeApi] | None = None  # gives a plan's stand-in for a real client


# A process that a reconciler starts inherits this variable, and so withholds its writes too.
_INHERITED = "WIRELOOM_WITHHOLD_WRITES"
_stack = [ClientLimits(Scope(read_only=_INHERITED in os.environ))]


def current() -> ClientLimits:
    return _stack[-1]


@contextmanager
def limited(limits: ClientLimits) -> Iterator[None]:
    exports = (limits.scope.read_only or limits.dry_run_client) and _INHERITED not in os.environ
    _stack.append(limits)
    if exports:
        os.environ[_INHERITED] = "true"
    try:
        yield
    finally:
        _stack.pop()
        if exports:
            del os.environ[_INHERITED]
