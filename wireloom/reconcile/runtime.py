"""What runs share: all those of a process, and those of one ticket."""

import ctypes
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from ..api.cache_specs import cache_ids
from ..api.controller_registry import ControllerRegistry
from ..api.controllers import ControllerSpec
from ..client import write_limits
from ..client.asynchronous.helper_threads import HelperThreads
from ..kube.protocol import KubeApi
from ..model.redaction.redactor import Redactor
from ..settings import Settings
from ..store import Store
from ..store.membership.registry import Member
from ..store.work_items import RUN_LEASE, WorkItem
from ..store.workqueue.tickets import Claim, Traceback
from .declared_access import DeclaredAccess
from .dependencies import Dependencies
from .sensitive_bodies import SensitiveBodies
from .snapshot import Snapshot
from .write_turns import WriteTurns

_CLEARANCE_LIFETIME = 0.02  # A first call that comes later after the claim asks Redis again.


class Clients(Protocol):
    def client(self, member: Member) -> KubeApi: ...

    def labels_now(self, member: Member) -> Mapping[str, str]:
        """A member's labels as the home cluster has them, whatever the registry says."""


class LatchSync(Protocol):
    def sync(self) -> None:
        """Bring the latched brakes in Redis and on their Lease into line, or raise."""


class Runtime:
    """What every run of a process shares: the store, the controllers and the clusters' clients."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        registry: ControllerRegistry,
        clients: Clients,
        latches: LatchSync,
    ) -> None:
        self.store = store
        self.controller_registry = registry
        self.scope = registry.scope
        self.clients = clients
        self.installation = settings.installation
        self.home = settings.cluster_name
        self.removal_grace = settings.removal_grace
        self.max_deletes = settings.max_deletes
        self.brakes_withdrawals = True
        self.latches = latches
        self.request_rate = settings.request_rate
        self.bodies = SensitiveBodies(store.caches)
        self.write_turns = WriteTurns()
        secrets = (secret for one in registry.controllers.values() for secret in one.secret_settings)
        self.dependencies = Dependencies(Redactor(secrets).redact)
        self.has_timers = True  # `plan` and tests run none, so there a key waits where it would park.
        # The pytest plugin replaces this, to raise the error in the test.
        self.on_error: Callable[[WorkItem, BaseException], None] = lambda item, error: None
        self.view_access = DeclaredAccess.of_views(registry)
        self.declared_access = {
            name: DeclaredAccess.of_controller(registry, one) for name, one in registry.controllers.items()
        }

    @property
    def withholds_writes(self) -> bool:
        return self.scope.read_only or write_limits.current().dry_run_client is not None

    def claim(
        self, controller: ControllerSpec, ticket: str, worker: str, clock: "BatchClock | None" = None
    ) -> "Batch | None":
        primaries = self.declared_access[controller.name].readable[0].caches if controller.owner_kind else {}
        owned = [cache_ids(kind) for kind in controller.owns] if controller.kind else []
        home = self.home if controller.is_delivery else None
        asked = time.monotonic()
        if not (claim := self.store.tickets.claim(ticket, worker, primaries, owned, home=home)):
            return None
        snapshot = Snapshot(self.store.caches, claim.prefetched, confirmable=not controller.generation_only)
        batch = Batch(claim, snapshot, clock or BatchClock())
        batch.lease_end = asked + RUN_LEASE
        batch.cleared_until = asked + _CLEARANCE_LIFETIME if claim.is_cleared else 0
        return batch


class BatchClock(ctypes.Structure):
    """When a batch must have stopped. A worker keeps it in memory that its main process shares.

    That process renews the lease, and ends the batch's process in time, even if a key holds the GIL there.
    """

    _fields_ = (
        # It is counted from before Redis was asked, so it never outlasts the lease there.
        ("lease_end", ctypes.c_double),
        # That of the key that started last. Zero while none of the operator's code runs for the batch.
        ("deadline", ctypes.c_double),
        ("has_begun", ctypes.c_bool),  # Whether any of its keys has started.
    )


@dataclass
class Batch:
    """Times are on the monotonic clock."""

    claim: Claim
    snapshot: Snapshot
    clock: BatchClock
    reachable: dict[str, Member] = field(default_factory=dict)  # Members whose circuit breaker is closed.
    cooldowns: dict[str, float] = field(default_factory=dict)  # until when a cluster wants no requests
    tracebacks: dict[Hashable, Traceback] = field(default_factory=dict)  # by bug
    cleared_until: float = 0  # The claim's word that its cluster may be called counts until then.

    def take_clearance(self, cluster: str) -> Member | None:
        """It serves one call, since a call that fails makes the batch ask again."""
        member = self.claim.member
        if not (member and member.name == cluster):
            return None
        until, self.cleared_until = self.cleared_until, 0
        return member if time.monotonic() < until else None

    @cached_property
    def helper_threads(self) -> HelperThreads:
        return HelperThreads()

    @property
    def lease_end(self) -> float:
        end: float = self.clock.lease_end
        return end

    @lease_end.setter
    def lease_end(self, end: float) -> None:
        self.clock.lease_end = end
