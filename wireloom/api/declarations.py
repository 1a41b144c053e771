"""The values that an operator declares and returns."""

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Final, TypeAlias

from ..model.errors import UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.names import digest
from ..model.objects import Object
from .fingerprints import function_fingerprint

Mapper: TypeAlias = Callable[[Key, Object], Iterable[Key]]
Indexer: TypeAlias = Callable[[Object], str | Iterable[str] | None]

_VERBS = ("create", "patch", "delete")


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


@dataclass(frozen=True)
class Write:
    """A kind that a controller changes but does not own, and the limits on that.

    `apply` needs the verbs create and patch. `subresources` may hold "status". No `names` means any.
    """

    kind: Kind
    _: KW_ONLY
    verbs: Sequence[str] = _VERBS
    subresources: Sequence[str] = ()
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        for option in ("verbs", "subresources", "names"):
            value = getattr(self, option)
            object.__setattr__(self, option, (value,) if isinstance(value, str) else tuple(value))
        if not isinstance(self.kind, Kind):
            raise UsageError(f"writes= takes Kinds and Writes, not {self.kind!r}")
        if unknown := set(self.verbs) - set(_VERBS):
            raise UsageError(f"{min(unknown)!r} is not a verb that writes: choose from {', '.join(_VERBS)}")

    def allows(self, verbs: Sequence[str], subresource: str, namespace: str, name: str) -> bool:
        return (
            (subresource in self.subresources if subresource else all(verb in self.verbs for verb in verbs))
            and (not self.names or name in self.names)
            and (not self.kind.namespaces or namespace in self.kind.namespaces)
        )


@dataclass(frozen=True, eq=False)
class Index:
    """What `@app.index` makes of a function. Pass it to `ctx.list` and `ctx.lookup`."""

    kind: Kind
    function: Indexer

    def __call__(self, obj: Object) -> list[str]:
        """The values that `obj` is found by."""
        found = self.function(obj)
        values = [found] if isinstance(found, str) else list(found or ())
        if not all(isinstance(value, str) for value in values):
            raise UsageError("an index function must return a string, several, or None")
        return values

    @cached_property
    def _id(self) -> str:
        """Changes with the function's code, so that a cache never answers from another version of it."""
        return digest(function_fingerprint(self.function), 8)
