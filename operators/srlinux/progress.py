"""How far a Pod's config has come. It is noted on the Pod, so it ends with it, and fits any CRD."""

from dataclasses import dataclass
from typing import Self

from wireloom.model.objects import Object

from ..apis.srlinux.kinds import DOMAIN
from ..kit.objects import annotation

ANNOTATION = f"{DOMAIN}/config"
PENDING, LOADED, NOT_PROVIDED, FAILED = "pending", "loaded", "not-provided", "failed"


@dataclass(frozen=True)
class Progress:
    restarts: int = 0
    phase: str = PENDING
    done: bool = False  # the checkpoint exists, or none is to be made

    @classmethod
    def noted_on(cls, pod: Object) -> Self | None:
        """What the Pod's annotation says. None for a Pod that srl-controller made, which has none."""
        return cls.parse(annotation(pod, ANNOTATION))

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match text.split("/"):
            case [restarts, phase, *rest] if restarts.isdecimal():
                return cls(int(restarts), phase, done=rest == ["done"])
        return None

    @classmethod
    def of(cls, pod: Object, reported: str | None) -> Self:
        """For the container that runs now. `reported` is the phase in the Srlinux's status."""
        restarts = container(pod).get("restartCount", 0)
        if noted := cls.noted_on(pod):
            return noted if noted.restarts == restarts else cls(restarts)
        if reported and reported != PENDING:  # a node that is in use is taken over untouched
            return cls(restarts, reported, done=True)
        return cls(restarts)

    def __str__(self) -> str:
        return f"{self.restarts}/{self.phase}{'/done' if self.done else ''}"


def container(pod: Object) -> Object:
    """The status of the node's own container, which need not be the first in the list."""
    name, statuses = pod["spec"]["containers"][0]["name"], pod["status"].get("containerStatuses", ())
    return next((status for status in statuses if status["name"] == name), {})
