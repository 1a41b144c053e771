"""Getting, keeping and losing the Leases of a process's controllers.

Only a Lease that is seen to be another's stops a controller. One that cannot be read does not, so that
an outage of the home cluster leaves the members' keys running.
"""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import structlog

from ..model.errors import AlreadyExists, Conflict, Forbidden, NotFound, WireloomError
from ..store.redis.connection import StoreUnavailable
from ..store.work_items import RUN_LEASE
from ..store.workqueue.dispatch_gates import REGISTRATION, DispatchGates
from .lease_lock import DURATION, RENEWAL_INTERVAL, FinalizerScope, Holder, LeaseLock, LeaseRecord

# The old holder notices within two renewal intervals, and its runs then end within one lease.
HANDOVER = 2 * RENEWAL_INTERVAL + RUN_LEASE
_RENEWAL_PATIENCE = 2 * RENEWAL_INTERVAL + 0.5  # Of many processes, one may skip a turn.
_ATTEMPTS = 10
_RACES = (AlreadyExists, Conflict, NotFound)  # The other writer is usually a process of this installation.

log = structlog.get_logger()


class LeaderElector:
    """Acquires and renews the `wanted` Leases, and stops the controllers whose Lease is lost.

    The leader is a whole installation, so all of its processes are active and any one may renew.
    """

    def __init__(
        self, lease_lock: LeaseLock, gates: DispatchGates, me: Holder, wanted: Sequence[LeaseRecord]
    ) -> None:
        self._lease_lock = lease_lock
        self._gates = gates
        self._me = me
        self._tokens = {me.token}
        self._foreign_tokens: set[str] = set()  # the tokens of other Redis servers that have our address
        self._wanted = wanted
        self._seen: dict[str, tuple[str, float]] = {}  # each Lease's version, and since when
        self._lost: dict[str, LeaseRecord] = {}

    def go_by(self, token: str) -> None:
        """Adopt the Redis's token. After it was emptied, a process that has just started may have set a new
        one.
        """
        self._me = self._me._replace(token=token)
        self._tokens.add(token)

    def acquire(self, *, take_over: bool) -> None:
        """At the start. Raises, having written nothing, if a controller is another installation's."""
        try:
            self._find_foreign_tokens()
            for _ in range(_ATTEMPTS):
                with suppress(*_RACES):
                    return self._acquire(take_over)
        except Forbidden as error:
            raise WireloomError(
                f"the Leases in namespace {self._lease_lock.namespace} of the home cluster cannot be used "
                f"({error}): apply what `wireloom rbac` prints, or choose another --lease-namespace"
            ) from None
        raise WireloomError(f"the Leases in namespace {self._lease_lock.namespace} keep changing: try again")

    def _find_foreign_tokens(self) -> None:
        """An address such as redis:6379 is another server in each Compose project.

        A Lease with our address and another token may also be from before our Redis was emptied. But a
        process on our Redis adopts its token before it renews, so only one on another Redis renews it twice.
        """
        versions: dict[tuple[str, str], set[str]] = {}
        deadline = time.monotonic() + _RENEWAL_PATIENCE
        while time.monotonic() < deadline and (doubtful := list(self._ours_by_address_alone())):
            for record, token in doubtful:
                if record.version not in (seen := versions.setdefault((record.name, token), set())):
                    seen.add(record.version)
                    deadline = time.monotonic() + _RENEWAL_PATIENCE
                if len(seen) > 2:
                    self._foreign_tokens.add(token)
            time.sleep(0.25)

    def _ours_by_address_alone(self) -> Iterator[tuple[LeaseRecord, str]]:
        """The live Leases that are ours by their Redis's address alone, each with its token."""
        for record in self._read():
            holder, is_live = record.holder, not record.released and record.age < DURATION
            if is_live and holder and self._is_me(holder) and holder.token not in self._tokens:
                yield record, holder.token

    def _acquire(self, take_over: bool) -> None:
        lease_records = self._read()
        foreign = [one for one in lease_records if self._is_foreign(one)]
        taken = [one for one in foreign if take_over and not self._was_displaced(one)]
        # One that looks abandoned is watched for a while by `keep`, and then taken.
        barred = [
            one
            for one in foreign
            if one not in taken and one.controller != REGISTRATION and one.age < DURATION
        ]
        has_others = any(one not in barred and one.controller != REGISTRATION for one in lease_records)
        for record in barred:
            if not (has_others and self._was_displaced(record)):
                raise WireloomError(self._refusal(record))
        for record in lease_records:
            if record in taken:
                self._take_over(record)
            elif record in foreign:
                self._cede(record)
            else:
                self._renew(record)

    def keep(self) -> None:
        """Call this every RENEWAL_INTERVAL."""
        try:
            lease_records = self._read()
        except WireloomError:
            self._seen.clear()  # The holder may have been unable to renew too, so its time starts again.
            with suppress(StoreUnavailable):
                for record in self._lost.values():  # An emptied Redis has forgotten what was ceded.
                    self._gates.cede(record.controller, str(record.holder))
            raise
        for record in lease_records:
            version, since = self._seen.get(record.name, ("", 0.0))
            if record.version != version:
                self._seen[record.name] = (record.version, since := time.monotonic())
            patience = DURATION / 2 if record.age > DURATION else DURATION
            with suppress(StoreUnavailable, *_RACES):
                if self._is_foreign(record) and time.monotonic() - since < patience:
                    self._cede(record)
                else:  # Of an installation's processes one renews, and the others see that it has.
                    self._renew(record, renew=record.version == version)

    def release(self) -> None:
        """Once no process of the installation is left. The Lease stays, for `uninstall` to read."""
        self._lease_lock.timeout = RENEWAL_INTERVAL
        with suppress(WireloomError):  # A Lease that cannot be released expires.
            for record in self._read():
                if not record.released and self._is_me(record.holder):
                    self._lease_lock.write(dataclasses.replace(record, released=True))

    def _read(self) -> list[LeaseRecord]:
        found = self._lease_lock.read()
        for record in found.values():
            # Whoever has taken a controller from us is on another Redis, even at the same address.
            if record.holder and any(one.token in self._tokens for one in record.displaced):
                self._foreign_tokens |= {record.holder.token} - self._tokens
        return [found.get(one.name, one) for one in self._wanted]

    def _renew(self, record: LeaseRecord, *, renew: bool = False) -> None:
        is_mine = not record.released and self._is_me(record.holder)
        if renew or not is_mine or record.age > RENEWAL_INTERVAL * 2 or self._scopes(record) != record.scopes:
            self._write(record, displaced=record.displaced if is_mine else ())
        self._gates.resume([record.controller])
        if self._lost.pop(record.name, None):
            log.info("the Lease is free, so this installation takes it up", controller=record.controller)

    def _take_over(self, record: LeaseRecord) -> None:
        # The delay must be in Redis before our other processes see the Lease.
        self._gates.delay(record.controller, HANDOVER)
        self._write(record, displaced=(*record.displaced, *filter(None, [record.holder])))
        self._gates.delay(record.controller, HANDOVER)
        self._gates.resume([record.controller])
        if record.controller != REGISTRATION:
            message = f"taken over from {record.holder}: keys wait {HANDOVER:g} s for its runs to end"
            log.warning(message, controller=record.controller)

    def _cede(self, record: LeaseRecord) -> None:
        if record.name not in self._lost:
            if record.controller == REGISTRATION:
                log.info(f"the kubeconfig Secrets' finalizers are left to {record.holder}")
            else:
                verb = "has taken over" if self._was_displaced(record) else "holds"
                message = f"{record.holder} {verb} this controller, which stops here until that one has ended"
                log.warning(message, controller=record.controller)
        self._lost[record.name] = record
        self._gates.cede(record.controller, str(record.holder))

    def _write(self, record: LeaseRecord, *, displaced: tuple[Holder, ...]) -> None:
        ours = dataclasses.replace(
            record, holder=self._me, released=False, displaced=displaced, scopes=self._scopes(record)
        )
        self._seen[record.name] = (self._lease_lock.write(ours).version, time.monotonic())

    def _scopes(self, record: LeaseRecord) -> frozenset[FinalizerScope]:
        """The finalizer scopes to store. Earlier revisions' stay, since their finalizers may remain."""
        return record.scopes.union(*(one.scopes for one in self._wanted if one.name == record.name))

    def _is_me(self, holder: Holder | None) -> bool:
        if holder is None or holder.installation != self._me.installation:
            return False
        has_our_address = holder.redis == self._me.redis and holder.token not in self._foreign_tokens
        return has_our_address or holder.token in self._tokens

    def _is_foreign(self, record: LeaseRecord) -> bool:
        return not record.released and not self._is_me(record.holder)

    def _was_displaced(self, record: LeaseRecord) -> bool:
        return any(map(self._is_me, record.displaced))

    def _refusal(self, record: LeaseRecord) -> str:
        state = (
            f"controller {record.controller} is run by {record.holder} "
            f"(Lease {self._lease_lock.namespace}/{record.name}, renewed {max(0, record.age):.0f} s ago)"
        )
        if self._was_displaced(record):
            return (
                f"{state}, which took it from this one: stop that one, since --take-over takes nothing back"
            )
        return (
            f"{state}: pass --take-over to replace it, --read-only to look on, "
            "or another --lease-namespace if the two work on different objects"
        )
