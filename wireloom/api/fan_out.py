"""What `fan_out=` declares: one object at home, and a key for each cluster that it selects."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..model import selectors
from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.names import shorten
from ..model.objects import Object
from ..model.typed import official
from ..model.typed.models import Model, to_json
from ..model.typed.resources import KindLike, typed

Selector: TypeAlias = str | Mapping[str, Any] | Model | official.OfficialModel | None

_COORDINATOR = ".fan-out"


def coordinator_of(controller: str) -> str:
    return shorten(controller, 63 - len(_COORDINATOR)) + _COORDINATOR


def is_coordinator(controller: str) -> bool:
    return controller.endswith(_COORDINATOR)


@dataclass(frozen=True, kw_only=True)
class FanOut:
    """Both controllers of a fan-out have this.

    The declared one has the *delivery* keys, which run the operator's function in the members. The runtime
    adds a *coordinator*, whose key is the home object's own.
    """

    controller: str
    previous_names: tuple[str, ...]
    kind: Kind
    declared: KindLike
    function: Callable[[Any], Selector]
    include_home: bool
    withdraw: bool
    staged: bool

    @property
    def coordinator(self) -> str:
        return coordinator_of(self.controller)

    def selector_of(self, obj: Object) -> str | None:
        """None selects no cluster, and "" all. The function may change `obj`, and may raise anything."""
        given = self.function(typed(self.declared, obj))
        if isinstance(given, Model):
            given = to_json(given, keep_nulls=False)
        if isinstance(given := official.plain(given), Mapping):
            return selectors.text_of_label_selector(given)
        if not isinstance(given, str | None):
            raise UsageError(
                f'fan_out= must return a selector, such as "region=eu", or None, not {type(given).__name__}'
            )
        return given if given and selectors.parse_labels(given) else None
