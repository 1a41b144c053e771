"""Getting, keeping and losing the Leases of a process's controllers.

Only a Lease that is seen to be another's stops a controller. One that cannot be read does not, so that
an outage of the home cluster leaves the members' keys running.
"""

import dataclasses
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress

import structlog

from ..model.errors import AlreadyExists, Conflict, Forbidden, NotFound, WireloomError
from ..model.names import digest
from ..store.errors import StoreUnavailable
from ..store.membership.lease_keepers import LeaseKeepers
from ..store.redis.connection import Connection
from ..store.work_items import RUN_LEASE
from ..store.workqueue.dispatch_gates import REGISTRATION, DispatchGates
from ..store.workqueue.queue import WorkQueue
from .lease_lock import DURATION, RENEWAL_INTERVAL, FinalizerScope, Holder, LeaseLock, LeaseRecord
from .parallel import in_parallel

# The old holder notices within two renewal intervals, and its runs then end within one lease.
HANDOVER = 2 * RENEWAL_INTERVAL + RUN_LEASE
_RENEWAL_PATIENCE = 2 * RENEWAL_INTERVAL + 0.5  # A renewal may be late by a round.
_POLL = 0.25
_STANDBY_POLL = 0.5
_KEEPER_LIFETIME = 3.0  # With _STANDBY_POLL, a dead keeper is replaced within the two intervals of HANDOVER.
_RENEWED_EACH_ROUND = 16  # These show other processes soon that the holder lives. The rest skip a round.
_ATTEMPTS = 10
_RACES = (AlreadyExists, Conflict, NotFound)  # The other writer is usually a process of this installation.

log = structlog.get_logger()


class LeaderElector:
    """Acquires and renews the `wanted` Leases, and stops the controllers whose Lease is lost.

    The leader is a whole installation, so all of its processes are active. Redis makes one of them the
    keeper of each Lease, and the others ask the home cluster nothing. Every write is a compare-and-swap, so
    two keepers at once cost only requests.
    """

    def __init__(
        self, lease_lock: LeaseLock, connection: Connection, me: Holder, wanted: Sequence[LeaseRecord]
    ) -> None:
        self._lease_lock = lease_lock
        self._gates = DispatchGates(connection)
        self._queue = WorkQueue(connection)
        self._keepers = LeaseKeepers(connection)
        self._process = uuid.uuid4().hex[:12]
        self._me = me
        self._tokens = {me.token}
        self._foreign_tokens: set[str] = set()  # the tokens of other Redis servers that have our address
        # Processes that start together must contend for the same Lease first, and it must be a controller's.
        in_order = sorted(wanted, key=lambda one: (one.controller == REGISTRATION, one.name))
        self._wanted = {one.name: one for one in in_order}
        # A revision with other finalizers gets a keeper of its own, which sees that those are recorded.
        self._lease_ids = [
            digest([lease_lock.namespace, name, sorted(map(list, one.scopes))], 12)
            for name, one in self._wanted.items()
        ]
        self._stands_by = False
        self._has_failed = False
        self._seen: dict[str, tuple[str, float]] = {}  # each Lease's version, and since when
        self._lost: dict[str, str] = {}  # by controller, the installation that leads it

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
            self._acquire(take_over)
        except Forbidden as error:
            raise WireloomError(
                f"the Leases in namespace {self._lease_lock.namespace} of the home cluster cannot be used "
                f"({error}): apply what `wireloom rbac` prints, or choose another --lease-namespace. "
                "An account with only a Role needs --only-namespace"
            ) from None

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
            time.sleep(_POLL)

    def _ours_by_address_alone(self) -> Iterator[tuple[LeaseRecord, str]]:
        """The live Leases of the holders that have a wanted one, and are us by their address alone."""
        live = [one for one in self._read().values() if self._is_mine(one) and one.age < DURATION]
        holders = {one.holder for one in live if one.name in self._wanted}
        for record in live:
            if record.holder and record.holder in holders and record.holder.token not in self._tokens:
                yield record, record.holder.token

    def _acquire(self, take_over: bool) -> None:
        """Of processes that start together one writes, and the others wait for as long as it gets on."""
        pending, has_rival, stalls = set(self._wanted), False, 0
        while stalls < _ATTEMPTS:
            found = self._read()
            if not any(one.version for one in found.values()):
                self._queue.open_now()  # Leases outlast an installation, so no key can be running.
            lease_records = [found[name] for name in self._wanted]
            ceded = self._to_cede(lease_records, take_over)
            writes = [
                one
                for one in lease_records
                if one.name in pending and one.name not in ceded and not self._is_settled(one)
            ]
            has_advanced, pending = len(writes) < len(pending), {one.name for one in writes}
            stalls = 0 if has_advanced else stalls + 1
            if not (has_rival and has_advanced and writes):
                # The first goes alone, so that of two installations one gets all, and the other none.
                self._claim(writes[:1], pending)
                if writes and writes[0].name not in pending:
                    self._claim(writes[1:], pending)
            if not pending:
                for record in ceded.values():
                    self._cede(record)
                self._resume([one for one in lease_records if one.name not in ceded])
                return
            has_rival = True
            time.sleep(_POLL)
        raise WireloomError(f"the Leases in namespace {self._lease_lock.namespace} keep changing: try again")

    def _to_cede(self, lease_records: Sequence[LeaseRecord], take_over: bool) -> dict[str, LeaseRecord]:
        """The Leases that stay another's for now. Raises if the process must not start without one."""
        ceded = {
            one.name: one
            for one in lease_records
            if self._is_foreign(one) and (not take_over or self._was_displaced(one))
        }
        # One that looks abandoned is watched for a while by `keep`, and then taken.
        barred = [one for one in ceded.values() if one.controller != REGISTRATION and one.age < DURATION]
        has_others = sum(one.controller != REGISTRATION for one in lease_records) > len(barred)
        for record in barred:
            if not (has_others and self._was_displaced(record)):
                raise WireloomError(self._refusal(record))
        return ceded

    def _claim(self, lease_records: Sequence[LeaseRecord], pending: set[str]) -> None:
        """Write the Leases and take them out of `pending`, until another process is seen to write them."""

        def claim(record: LeaseRecord) -> bool:
            for _ in range(_ATTEMPTS):
                with suppress(*_RACES):
                    if self._is_foreign(record):
                        self._take_over(record)
                    else:
                        self._renew(record)
                    pending.discard(record.name)
                    return True
                before = record.holder, record.released
                record = self._lease_lock.read(record.name).get(record.name, self._wanted[record.name])
                # A mere renewal is no reason to give way, since the holder's renewals never end.
                if self._is_settled(record) or (record.holder, record.released) != before:
                    break
            return False

        in_parallel(claim, lease_records)

    def keep(self) -> None:
        """Make one round. Call it every RENEWAL_INTERVAL."""
        names = self._assigned()
        self._stands_by = not names
        if not names:
            self._seen.clear()
            with suppress(StoreUnavailable):  # This process may be the keeper when Redis is next emptied.
                ceded = self._gates.ceded()
                controllers = (one.controller for one in self._wanted.values())
                self._lost = {name: ceded[name] for name in controllers if name in ceded}
            return
        self._has_failed = True
        self._keep(names)
        self._has_failed = False

    def rest(self, seconds: float) -> None:
        """Wait for the next round, which is due at once if this process has to replace a keeper."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _STANDBY_POLL))
            if self._stands_by and left > _STANDBY_POLL and self._assigned():
                return

    def _assigned(self) -> list[str]:
        """The Leases to keep. After a failure it is all, without telling Redis, so that others try too."""
        names = list(self._wanted)
        if not self._has_failed:
            with suppress(StoreUnavailable):
                places = self._keepers.assign(self._process, self._lease_ids, lifetime=_KEEPER_LIFETIME)
                return [names[place] for place in places]
        return names

    def _keep(self, names: Sequence[str]) -> None:
        try:
            found = self._read()
        except WireloomError:
            self._seen.clear()  # The holder may have been unable to renew too, so its time starts again.
            with suppress(StoreUnavailable):
                for controller, leader in self._lost.items():  # An emptied Redis has forgotten these.
                    self._gates.cede(controller, leader)
            raise
        foreign, ours, due = [], [], []
        for place, record in enumerate(found[name] for name in names):
            quiet = self._quiet_for(record)
            if self._is_foreign(record) and quiet < (DURATION / 2 if record.age > DURATION else DURATION):
                foreign.append(record)
                continue
            if self._is_mine(record):
                ours.append(record)
            rest = RENEWAL_INTERVAL * (0 if place < _RENEWED_EACH_ROUND else 1.25)
            if quiet > rest or not self._is_settled(record):
                due.append(record)
        with suppress(StoreUnavailable):
            for record in foreign:
                self._cede(record)
        # What does not fit into this round is first in the next, whose read may show a take-over.
        deadline = time.monotonic() + RENEWAL_INTERVAL

        def renew(record: LeaseRecord) -> bool:
            with suppress(*_RACES):
                self._renew(record)
                ours.append(record)
            return time.monotonic() < deadline

        try:
            in_parallel(renew, sorted(due, key=lambda one: one.renewed))
        finally:
            with suppress(StoreUnavailable):
                self._resume(ours)

    def _quiet_for(self, record: LeaseRecord) -> float:
        """For how long this process has seen the Lease unchanged, which is 0 at first."""
        version, since = self._seen.get(record.name, (None, 0.0))
        if record.version == version:
            return time.monotonic() - since
        self._seen[record.name] = (record.version, time.monotonic())
        return 0

    def release(self) -> None:
        """Once no process of the installation is left. The Lease stays, for `uninstall` to read."""

        def release(record: LeaseRecord) -> bool:
            with suppress(*_RACES):
                self._lease_lock.write(dataclasses.replace(record, released=True))
            return True

        self._lease_lock.timeout = RENEWAL_INTERVAL
        with suppress(WireloomError):  # A Lease that cannot be released expires.
            found = self._read()
            in_parallel(release, (found[name] for name in self._wanted if self._is_mine(found[name])))

    def _read(self) -> dict[str, LeaseRecord]:
        """Every Lease by its name, and a blank for each wanted one that is missing."""
        found = self._lease_lock.read()
        for record in found.values():
            # Whoever has taken a controller from us is on another Redis, even at the same address.
            if record.holder and any(one.token in self._tokens for one in record.displaced):
                self._foreign_tokens |= {record.holder.token} - self._tokens
        return self._wanted | found

    def _renew(self, record: LeaseRecord) -> None:
        self._write(record, displaced=record.displaced if self._is_mine(record) else ())

    def _resume(self, lease_records: Sequence[LeaseRecord]) -> None:
        controllers = {one.controller for one in lease_records}
        self._gates.resume(controllers)
        for controller in sorted(controllers & self._lost.keys()):
            del self._lost[controller]
            log.info("the Lease is free, so this installation takes it up", controller=controller)

    def _take_over(self, record: LeaseRecord) -> None:
        # The delay must be in Redis before our other processes see the Lease.
        self._gates.delay(record.controller, HANDOVER)
        self._write(record, displaced=(*record.displaced, *filter(None, [record.holder])))
        self._gates.delay(record.controller, HANDOVER)
        if record.controller != REGISTRATION:
            message = f"taken over from {record.holder}: keys wait {HANDOVER:g} s for its runs to end"
            log.warning(message, controller=record.controller)

    def _cede(self, record: LeaseRecord) -> None:
        if record.controller not in self._lost:
            if record.controller == REGISTRATION:
                log.info(f"the kubeconfig Secrets' finalizers are left to {record.holder}")
            else:
                verb = "has taken over" if self._was_displaced(record) else "holds"
                message = f"{record.holder} {verb} this controller, which stops here until that one has ended"
                log.warning(message, controller=record.controller)
        self._lost[record.controller] = str(record.holder)
        self._gates.cede(record.controller, str(record.holder))

    def _write(self, record: LeaseRecord, *, displaced: tuple[Holder, ...]) -> None:
        ours = dataclasses.replace(
            record, holder=self._me, released=False, displaced=displaced, scopes=self._scopes(record)
        )
        self._seen[record.name] = (self._lease_lock.write(ours).version, time.monotonic())

    def _scopes(self, record: LeaseRecord) -> frozenset[FinalizerScope]:
        """The finalizer scopes to store. Earlier revisions' stay, since their finalizers may remain."""
        return record.scopes | self._wanted[record.name].scopes

    def _is_settled(self, record: LeaseRecord) -> bool:
        is_fresh = record.age <= RENEWAL_INTERVAL * 2
        return self._is_mine(record) and is_fresh and self._scopes(record) == record.scopes

    def _is_mine(self, record: LeaseRecord) -> bool:
        return not record.released and self._is_me(record.holder)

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
