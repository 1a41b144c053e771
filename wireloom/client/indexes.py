"""Indexes: pure functions by whose values objects can be looked up."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

from ..fingerprints.functions import function_fingerprint
from ..model.errors import InvalidObject, UsageError
from ..model.names import digest
from ..model.objects import Object
from ..model.typed.resources import KindLike, as_kind, invalid

T = TypeVar("T")


Indexed: TypeAlias = str | Iterable[str] | None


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


IndexQuery: TypeAlias = tuple[Index[Any], str] | None  # an index, and the value to find
