"""Letting an invalid object be put right, although the handler's own reads would fail on it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ...api.admission.handlers import HandlerSpec
from ...client.indexes import Index
from ...model.errors import InvalidObject
from ...model.kinds import kind_of, same_type
from ...model.objects import Object
from ...model.typed.resources import typed


class Mending:
    """While a request replaces an invalid object, lists leave out all the invalid ones of its kind.

    Leaving out only that one would let two such objects keep each other from being mended.
    """

    def __init__(self, handler: HandlerSpec, indexes: Sequence[Index[Any]], old: Object | None) -> None:
        self._handler = handler
        self._indexes = indexes
        self._old = old

    def leaves_out(self, obj: Object) -> bool:
        return self._is_under_way and same_type(kind_of(obj), self._handler.kind) and self._is_invalid(obj)

    @cached_property
    def _is_under_way(self) -> bool:
        return self._old is not None and self._is_invalid(self._old)

    def _is_invalid(self, obj: Object) -> bool:
        with suppress(InvalidObject):
            typed(self._handler.declared[0], obj)
            for index in self._indexes:
                if same_type(index._kind, self._handler.kind):
                    index._gives(obj, typed(index._declared, obj), "")
            return False
        return True
