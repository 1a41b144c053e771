"""Answering a review: which handlers it is for, and what holds if one gives no verdict."""

import logging
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from ...api.admission.handlers import HandlerSpec
from ...client.asynchronous.event_loop import started_loop
from ...installation.webhooks.configurations import KINDS, configuration_name
from ...logs import repeats
from ...model import sensitive
from ...model.redaction.redactor import Redactor
from ...reconcile.declared_access import DeclaredAccess
from ...reconcile.dependencies import Dependencies
from ...store.errors import StoreUnavailable
from ..addresses import Caller
from ..sources import Sources
from .backend import HandlerBackend, HandlerServices
from .calls import HandlerCall, subject_of
from .lanes import Lane
from .mending import Mending
from .pruned_fields import PrunedFields
from .reads import Reading
from .reviews import Review, Verdict


class Reviewer:
    """`review` runs on the server's event loop, and none of an operator's code does."""

    def __init__(self, sources: Sources, dependencies: Dependencies, *, shows_errors: bool = False) -> None:
        self._sources = sources
        self._dependencies = dependencies
        self._shows_errors = shows_errors
        self._pruned_fields = PrunedFields(sources)
        self._handlers = sources.registry.handlers
        self._lanes: defaultdict[HandlerSpec, Lane] = defaultdict(Lane)
        self._access = {
            one: DeclaredAccess.of_handler(sources.registry, one) for one in self._handlers.values()
        }

    def stuck_at(self) -> str:
        """What keeps some handler from being called at all, if anything does."""
        if line := (loop := started_loop()) and loop.blocked_at():
            return f"{line} blocks the event loop"
        clogged = (handler for handler, lane in list(self._lanes.items()) if lane.is_clogged)
        return next((f"all the threads of {handler} hang" for handler in clogged), "")

    async def review(self, caller: Caller, review: Review) -> Verdict:
        verdict, began = Verdict(), time.monotonic()
        for handler in self._handlers_for(caller):
            if verdict.refusal or not (current := review.after(verdict.steps)).concerns(handler):
                continue
            verdict = verdict.then(await self._ask(handler, caller, current, began + handler.timeout))
        return verdict

    async def _ask(self, handler: HandlerSpec, caller: Caller, review: Review, deadline: float) -> Verdict:
        if review.kind.api_version != handler.kind.api_version:  # until a rolling upgrade has ended
            return Verdict.without_answer(handler, f"it is for {handler.kind}, and was given {review.kind}")
        call = partial(self._call, handler, caller, review, deadline)
        try:
            return await self._lanes[handler].run(call, deadline)
        except TimeoutError:
            event = "a handler did not answer in time, and its failure policy applies"
            repeats.log(handler, logging.ERROR, event, **subject_of(handler, caller.cluster, review))
            return Verdict.too_late(handler)

    def _handlers_for(self, caller: Caller) -> list[HandlerSpec]:
        """In a rolling upgrade a cluster may ask for a handler of other code, for which ours stand in."""
        if named := self._handlers.get((caller.phase, caller.handler_id)):
            return [named]
        member = self._sources.directory.listing.members.get(caller.cluster)
        of_phase = (one for one in self._handlers.values() if one.phase == caller.phase)
        return [one for one in of_phase if not member or one.runs_in(member)]

    def _call(self, handler: HandlerSpec, caller: Caller, review: Review, deadline: float) -> Verdict:
        """On the handler's own thread."""
        if not (is_member := self._is_member(caller)) and self._sources.directory.listing.is_current:
            name = configuration_name(self._sources.store.connection.installation)
            advice = f"register it again, or delete its {KINDS[caller.phase].kind} {name}"
            return Verdict.without_answer(handler, f"this cluster is no longer in the fleet: {advice}")
        secrets, kind = Redactor(handler.secret_settings), self._sources.registry.guarded(handler.kind)
        for obj in filter(None, (review.obj, review.old)) if kind.sensitive else ():
            secrets.add(sensitive.payload(obj, kind.secret_fields))
        reading = Reading(
            sources=self._sources,
            declared_access=self._access[handler],
            namespace=review.namespace,
            deadline=deadline,
            secrets=secrets,
            mending=Mending(handler, self._sources.registry.indexes, review.old),
            is_for_member=is_member,
        )
        services = HandlerServices(self._dependencies, deadline, read_only=review.dry_run)
        backend = HandlerBackend(reading, caller.cluster)
        return HandlerCall(
            handler, review, backend, services, self._pruned_fields, shows_errors=self._shows_errors
        ).run()

    def _is_member(self, caller: Caller) -> bool:
        directory = self._sources.directory

        def is_listed() -> bool:
            member = directory.listing.members.get(caller.cluster)
            return member is not None and caller.is_from(member) and not directory.listing.has_left(member)

        if not is_listed() and directory.listing.is_current:  # Another replica may have seen it join first.
            with suppress(StoreUnavailable):
                directory.refresh()
        return is_listed()
