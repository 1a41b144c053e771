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
from ..store.workqueue.dispatch_gates import REGISTRATION, Standing
from .lease_lock import DURATION, RENEWAL_INTERVAL, Claim, Holder, LeaseBook, Trace

# The old holder needs one look to notice, with as long again to spare, and its runs one lease to end.
HANDOVER = 2 * RENEWAL_INTERVAL + RUN_LEASE
_RENEWAL_PATIENCE = 2 * RENEWAL_INTERVAL + 0.5  # Of many processes, one may skip a turn.
_ATTEMPTS = 10
_RACES = (AlreadyExists, Conflict, NotFound)  # usually with another process of the installation

log = structlog.get_logger()


class Claims:
    def __init__(self, book: LeaseBook, standing: Standing, me: Holder, wanted: Sequence[Claim]) -> None:
        self._book = book
        self._standing = standing
        self._me = me
        self._tokens = {me.token}
        self._foreign_tokens: set[str] = set()  # the tokens of other Redis servers that have our address
        self._wanted = wanted
        self._seen: dict[str, tuple[str, float]] = {}  # each Lease's version, and since when
        self._lost: dict[str, Claim] = {}

    def go_by(self, token: str) -> None:
        """An emptied Redis may have been given another by a process that has just started."""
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
                f"the Leases in namespace {self._book.namespace} of the home cluster cannot be used "
                f"({error}): apply what `wireloom rbac` prints, or choose another --lease-namespace"
            ) from None
        raise WireloomError(f"the Leases in namespace {self._book.namespace} keep changing: try again")

    def _find_foreign_tokens(self) -> None:
        """An address such as redis:6379 is another server in each Compose project.

        A Lease with our address and another token may also be from before our Redis was emptied. But a
        process on our Redis adopts its token before it renews, so only one on another Redis renews it twice.
        """
        versions: dict[tuple[str, str], set[str]] = {}
        deadline = time.monotonic() + _RENEWAL_PATIENCE
        while time.monotonic() < deadline and (doubtful := list(self._held_by_address_alone())):
            for claim, token in doubtful:
                if claim.version not in (seen := versions.setdefault((claim.name, token), set())):
                    seen.add(claim.version)
                    deadline = time.monotonic() + _RENEWAL_PATIENCE
                if len(seen) > 2:
                    self._foreign_tokens.add(token)
            time.sleep(0.25)

    def _held_by_address_alone(self) -> Iterator[tuple[Claim, str]]:
        """The live Leases that are ours by their Redis's address alone, each with its token."""
        for claim in self._read():
            holder, is_live = claim.holder, not claim.released and claim.age < DURATION
            if is_live and holder and self._is_me(holder) and holder.token not in self._tokens:
                yield claim, holder.token

    def _acquire(self, take_over: bool) -> None:
        claims = self._read()
        foreign = [one for one in claims if self._is_foreign(one)]
        taken = [one for one in foreign if take_over and not self._was_displaced(one)]
        # One that looks abandoned is watched for a while by `keep`, and then taken.
        barred = [
            one
            for one in foreign
            if one not in taken and one.controller != REGISTRATION and one.age < DURATION
        ]
        has_others = any(one not in barred and one.controller != REGISTRATION for one in claims)
        for claim in barred:
            if not (has_others and self._was_displaced(claim)):
                raise WireloomError(self._refusal(claim))
        for claim in claims:
            if claim in taken:
                self._take_over(claim)
            elif claim in foreign:
                self._cede(claim)
            else:
                self._hold(claim)

    def keep(self) -> None:
        """Call this every RENEWAL_INTERVAL."""
        try:
            claims = self._read()
        except WireloomError:
            self._seen.clear()  # nobody else may have been able to renew, either
            with suppress(StoreUnavailable):
                for claim in self._lost.values():  # of which an emptied Redis knows nothing
                    self._standing.cede(claim.controller, str(claim.holder))
            raise
        for claim in claims:
            version, since = self._seen.get(claim.name, ("", 0.0))
            if claim.version != version:
                self._seen[claim.name] = (claim.version, since := time.monotonic())
            patience = DURATION / 2 if claim.age > DURATION else DURATION
            with suppress(StoreUnavailable, *_RACES):
                if self._is_foreign(claim) and time.monotonic() - since < patience:
                    self._cede(claim)
                else:  # of many processes, one renews, and the others see that it has
                    self._hold(claim, renew=claim.version == version)

    def release(self) -> None:
        """Once no process of the installation is left. The Lease stays, for `uninstall` to read."""
        self._book.timeout = RENEWAL_INTERVAL
        with suppress(WireloomError):  # it then runs out
            for claim in self._read():
                if not claim.released and self._is_me(claim.holder):
                    self._book.write(dataclasses.replace(claim, released=True))

    def _read(self) -> list[Claim]:
        found = self._book.read()
        for claim in found.values():
            # Whoever has taken a controller from us is on another Redis, even at the same address.
            if claim.holder and any(one.token in self._tokens for one in claim.displaced):
                self._foreign_tokens |= {claim.holder.token} - self._tokens
        return [found.get(one.name, one) for one in self._wanted]

    def _hold(self, claim: Claim, *, renew: bool = False) -> None:
        is_mine = not claim.released and self._is_me(claim.holder)
        if renew or not is_mine or claim.age > RENEWAL_INTERVAL * 2 or self._traces(claim) != claim.traces:
            self._write(claim, displaced=claim.displaced if is_mine else ())
        self._standing.resume([claim.controller])
        if self._lost.pop(claim.name, None):
            log.info("the Lease is free, so this installation takes it up", controller=claim.controller)

    def _take_over(self, claim: Claim) -> None:
        self._standing.hold_back(claim.controller, HANDOVER)  # before our other processes see the Lease
        self._write(claim, displaced=(*claim.displaced, *filter(None, [claim.holder])))
        self._standing.hold_back(claim.controller, HANDOVER)
        self._standing.resume([claim.controller])
        if claim.controller != REGISTRATION:
            message = f"taken over from {claim.holder}: keys wait {HANDOVER:g} s for its runs to end"
            log.warning(message, controller=claim.controller)

    def _cede(self, claim: Claim) -> None:
        if claim.name not in self._lost:
            if claim.controller == REGISTRATION:
                log.info(f"the kubeconfig Secrets' finalizers are left to {claim.holder}")
            else:
                verb = "has taken over" if self._was_displaced(claim) else "holds"
                message = f"{claim.holder} {verb} this controller, which stops here until that one has ended"
                log.warning(message, controller=claim.controller)
        self._lost[claim.name] = claim
        self._standing.cede(claim.controller, str(claim.holder))

    def _write(self, claim: Claim, *, displaced: tuple[Holder, ...]) -> None:
        ours = dataclasses.replace(
            claim, holder=self._me, released=False, displaced=displaced, traces=self._traces(claim)
        )
        self._seen[claim.name] = (self._book.write(ours).version, time.monotonic())

    def _traces(self, claim: Claim) -> frozenset[Trace]:
        """Those of earlier revisions stay, since their finalizers may."""
        return claim.traces.union(*(one.traces for one in self._wanted if one.name == claim.name))

    def _is_me(self, holder: Holder | None) -> bool:
        if holder is None or holder.installation != self._me.installation:
            return False
        has_our_address = holder.redis == self._me.redis and holder.token not in self._foreign_tokens
        return has_our_address or holder.token in self._tokens

    def _is_foreign(self, claim: Claim) -> bool:
        return not claim.released and not self._is_me(claim.holder)

    def _was_displaced(self, claim: Claim) -> bool:
        return any(map(self._is_me, claim.displaced))

    def _refusal(self, claim: Claim) -> str:
        state = (
            f"controller {claim.controller} is run by {claim.holder} "
            f"(Lease {self._book.namespace}/{claim.name}, renewed {max(0, claim.age):.0f} s ago)"
        )
        if self._was_displaced(claim):
            return (
                f"{state}, which took it from this one: stop that one, since --take-over takes nothing back"
            )
        return (
            f"{state}: pass --take-over to replace it, --read-only to look on, "
            "or another --lease-namespace if the two work on different objects"
        )
