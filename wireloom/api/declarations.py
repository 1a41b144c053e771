"""The values that a controller is declared with, and that a reconciler returns."""

import enum
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, TypeAlias

from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.typed.resources import KindLike, as_kind

Mapper: TypeAlias = Callable[[Key, Any], Iterable[Key]]

_VERBS = ("create", "patch", "delete")
_SUBRESOURCES = ("status", "finalizers", "exec", "log", "portforward")


class Home(enum.Enum):
    HOME = "home"


HOME: Final = Home.HOME


@dataclass(frozen=True, kw_only=True)
class Requeue:
    """Returned by a reconciler to run again in `after` seconds, even if nothing changes."""

    after: float

    def __post_init__(self) -> None:
        if not (isinstance(self.after, int | float) and 0 <= self.after < math.inf):
            raise UsageError(f"Requeue(after={self.after!r}) needs a number of seconds, 0 or more")


def why_uncallable(function: Callable[..., object], *arguments: str) -> str:
    """What keeps an operator's function from being called with those two arguments, if anything does."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "must return, and not yield"
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return f"must take two arguments: ({', '.join(arguments)})"
    return ""


@dataclass(frozen=True, init=False)
class Write:
    """A kind that a controller changes but does not own, and the limits on that.

    `apply` needs the verb patch, and create for a new object. `subresources` may hold "status",
    "finalizers" (to be an `owner=`) and, for Pods, "exec", "log" and "portforward". No `names` means any.
    """

    kind: Kind
    verbs: tuple[str, ...]
    subresources: tuple[str, ...]
    names: tuple[str, ...]
    _declared: KindLike = field(repr=False, compare=False)

    def __init__(
        self,
        kind: KindLike,
        *,
        verbs: Sequence[str] = _VERBS,
        subresources: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        vars(self).update(kind=as_kind(kind, where="writes="), _declared=kind)
        for option, value in (("verbs", verbs), ("subresources", subresources), ("names", names)):
            vars(self)[option] = (value,) if isinstance(value, str) else tuple(value)
        if unknown := set(self.verbs) - set(_VERBS):
            raise UsageError(f"{min(unknown)!r} is not a verb that writes: choose from {', '.join(_VERBS)}")
        if unknown := set(self.subresources) - set(_SUBRESOURCES):
            raise UsageError(f"no call uses {min(unknown)!r}: choose from {', '.join(_SUBRESOURCES)}")

    def _allows(self, verbs: Sequence[str], subresource: str, namespace: str, name: str) -> bool:
        return (
            (subresource in self.subresources if subresource else all(verb in self.verbs for verb in verbs))
            and (not self.names or name in self.names)
            and (not self.kind.namespaces or namespace in self.kind.namespaces)
        )
