"""The replicas of the webhook role that are alive, and what each says of itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .. import records
from ..redis.connection import Repository
from .heartbeats import LIFETIME


@dataclass(frozen=True, kw_only=True)
class WebhookReplica:
    """It has no key and no token. Only the oldest replica, which registers, fills in the last three."""

    id: str
    host: str
    pid: int
    started: float
    handlers: Sequence[str] = ()
    authorities: Sequence[str] = ()  # the names of those whose tokens it accepts, oldest first
    anchors: Sequence[str] = ()  # in PEM, what clusters must trust for its present and its next certificate
    trusted: Sequence[str] = ()  # digests of the anchors that every cluster which can be reached has
    registered: Sequence[str] = ()  # the clusters whose webhook configurations are up to date
    problems: Mapping[str, str] = field(default_factory=dict)  # by cluster


class WebhookReplicas(Repository):
    """They have keys of their own, since nothing that schedules or runs keys depends on them."""

    def beat(self, me: WebhookReplica) -> list[WebhookReplica]:
        """Returns all that are alive, oldest first."""
        return self._exchange(id=me.id, about=records.encode(me), lifetime=LIFETIME)

    def leave(self, id: str) -> None:
        self._exchange(id=id)

    def alive(self) -> list[WebhookReplica]:
        return self._exchange()

    def _exchange(self, **args: object) -> list[WebhookReplica]:
        texts = self._connection.run("membership/webhook_replicas", args)
        replicas = (records.decode(WebhookReplica, text) for text in texts if text)
        return sorted(replicas, key=lambda one: (one.started, one.id))
