"""How far a node's start-up commands have come. It is noted on the node's Pod."""

import re
from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import BaseModel, ValidationError

from wireloom import Condition
from wireloom.model.objects import Object

from ...kit.objects import annotation
from ..render.startup import Plan, container_of
from ..resources import DOMAIN

PROGRESS = f"{DOMAIN}/startup-progress"

Origin = tuple[str, str]  # An interface is new if its Link's uid or its own id is. The id may be unknown.


class Progress(BaseModel):
    container: str
    done: int = 0
    failure: str = ""
    interfaces: dict[str, Origin] | None = None
    """Those that the commands have met, even if they have gone since. None if that was not recorded."""

    @classmethod
    def of(cls, pod: Object, links: Iterable[Object], noted: str | None = None) -> Self:
        """The progress on the container and the interfaces that are there now. Any other is ignored."""
        present, plan = dict(interfaces_in(pod, links)), Plan.of(pod)
        fresh = cls(container=container_of(pod).get("containerID", ""), interfaces=present)
        try:
            found = cls.model_validate_json(noted or annotation(pod, PROGRESS))
        except ValidationError:
            return fresh
        if found.container != fresh.container or found._misses(present, plan):
            return fresh
        if found.interfaces is None and len(present) < len(plan.links):  # The rest would later count as new.
            return found
        known = {name: origin for name, origin in present.items() if origin[1]}
        found.interfaces = present | (found.interfaces or {}) | known
        return found

    def _misses(self, present: dict[str, Origin], plan: Plan) -> bool:
        """Whether an interface has been made anew, or one that a command names has come."""
        if self.interfaces is None:
            return False
        words = " ".join(word for step in plan.steps for word in step.command)
        return any(
            any(old and new and old != new for old, new in zip(met, origin, strict=True))
            if (met := self.interfaces.get(name))
            else re.search(rf"(?<![-\w]){re.escape(name)}(?![-\w])", words)
            for name, origin in present.items()
        )

    def __str__(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


def is_wired(link: Object) -> bool:
    wired = Condition.of(link, "Wired")
    return bool(wired.status) and wired.observed_generation == link["metadata"]["generation"]


def interfaces_in(pod: Object, links: Iterable[Object]) -> Iterator[tuple[str, Origin]]:
    """Those that are wired to this Pod, and not still to the Pod that it replaces."""
    name, uid = pod["metadata"]["name"], pod["metadata"].get("uid")
    for link in filter(is_wired, links):
        ends = link["status"].get("ends") or [{"podUid": uid}] * 2  # The upstream CRD drops this field.
        for wanted, end in zip(link["spec"]["endpoints"], ends, strict=True):
            if (wanted["nodeName"], end.get("podUid")) == (name, uid):
                yield wanted["interfaceName"], (link["metadata"]["uid"][:8], end.get("interfaceId", ""))
