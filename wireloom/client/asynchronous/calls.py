"""The calls of `Cluster` and `Context`, made awaitable. `make stubs` derives `calls.pyi` in the same way."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..context import Cluster, Context
from .bridge import AsyncBlock, Bridge

NEVER_WAIT = ("name", "read_only", "remember", "recall", "api_client")
GIVE_CLUSTERS = ("cluster", "home")  # `AsyncContext` has these, as they must give async ones.


class Wrapper:
    def __init__(self, blocking: Any, bridge: Bridge) -> None:
        self._blocking = blocking
        self._bridge = bridge


def public_members(blocking: type) -> dict[str, Any]:
    members = {name: member for base in reversed(blocking.__mro__) for name, member in vars(base).items()}
    return {name: one for name, one in members.items() if name[0] != "_" and name not in GIVE_CLUSTERS}


def is_context_manager(method: Callable[..., Any]) -> bool:
    return inspect.isgeneratorfunction(inspect.unwrap(method))


def _awaitable(name: str, method: Any) -> Any:
    if name in NEVER_WAIT:
        return property(lambda self: getattr(self._blocking, name), doc=method.__doc__)
    opens_block = is_context_manager(method)

    def call(self: Wrapper, *args: Any, **kwargs: Any) -> Any:
        bound = functools.partial(method, self._blocking, *args, **kwargs)
        return AsyncBlock(self._bridge, name, bound()) if opens_block else self._bridge.call(name, bound)

    return functools.wraps(method)(call)


def _derived(blocking: type) -> type:
    members = {name: _awaitable(name, member) for name, member in public_members(blocking).items()}
    return type(f"{blocking.__name__}Calls", (Wrapper,), members)


ClusterCalls = _derived(Cluster)
ContextCalls = _derived(Context)
