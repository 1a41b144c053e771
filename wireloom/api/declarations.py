"""The values that an operator declares and returns."""

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Final, Generic, TypeAlias, TypeVar

from ..model.errors import InvalidObject, UsageError
from ..model.keys import Key
from ..model.kinds import Kind
from ..model.names import digest
from ..model.objects import Object
from ..model.typed.resources import KindLike, as_kind, invalid
from .fingerprints import function_fingerprint

T = TypeVar("T")

Mapper: TypeAlias = Callable[[Key, Any], Iterable[Key]]
Indexed: TypeAlias = str | Iterable[str] | None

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


class Index(Generic[T]):
    """What `@app.index` makes of a function. Pass it to `ctx.list` and `ctx.lookup`."""

    def __init__(self, kind: KindLike, function: Callable[[T], Indexed]) -> None:
        self._kind = as_kind(kind, where="@app.index")
        self._declared = kind
        self._function = function

    def __call__(self, obj: T) -> list[str]:
        """The values that `obj` is found by."""
        found = self._function(obj)
        values = [found] if isinstance(found, str) else list(found or ())
        if not all(isinstance(value, str) for value in values):
            raise UsageError("an index function must return a string, several, or None")
        return values

    def _values(self, obj: Object, model: T) -> list[str]:
        """`model` is `obj` as this index's type.

        Raises InvalidObject if the values cannot be known. Any other error means that there are none.
        """
        try:
            return self(model)
        except Exception as error:
            if isinstance(error, InvalidObject) or _is_missing_field(error):
                raise
            # The text of an operator's own error may quote the object.
            cause = f"failed: {error}" if isinstance(error, UsageError) else f"raised {type(error).__name__}"
        raise invalid(obj, f"the index function {getattr(self._function, '__name__', '')} {cause}")

    def _gives(self, obj: Object, model: T, value: str) -> bool:
        try:
            return value in self._values(obj, model)
        except InvalidObject:
            raise
        except Exception:  # The object lacks a field, which the watcher logs.
            return False

    @cached_property
    def _id(self) -> str:
        """Changes with the function's code, so that a cache never answers from another version of it."""
        return digest(function_fingerprint(self._function, self._declared), 8)


def _is_missing_field(error: Exception) -> bool:
    """Whether a function has merely reached for an optional field that the object lacks."""
    is_on_none = isinstance(error, AttributeError | TypeError) and "NoneType" in str(error)
    return is_on_none or isinstance(error, LookupError)
