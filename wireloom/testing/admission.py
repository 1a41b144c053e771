"""A replica of the webhook in the test's own process, which registers only when the test waits for it."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..api.app import App
from ..inprocess.engine import Engine
from ..local import ApiServer, wait_until
from ..reconcile.dependencies import Dependencies
from ..store.membership.registry import Member
from ..webhook import prepare
from ..webhook.addresses import Caller
from ..webhook.directory import Directory
from ..webhook.handling.reviewer import Reviewer
from ..webhook.handling.reviews import Review, Verdict
from ..webhook.replica import Replica
from ..webhook.sources import Sources
from .webhook_probe import await_configurations

_TIMEOUT = 60
_TIME_TO_STOP = 5.0


class Admission:
    """It serves from the moment that it is made, and no cluster asks it before `follow`."""

    def __init__(self, engine: Engine, apps: Sequence[App], *, with_optional: bool) -> None:
        settings, registry = engine.settings, copy.copy(engine.controller_registry)
        registry.handlers = {
            id: one for id, one in registry.handlers.items() if with_optional or not one.optional
        }
        home = Member(settings.cluster_name, identity=engine.connections.check_home())
        self._directory, self._live = Directory(engine.store, home), _LiveDirectory(engine.store, home)
        sources = Sources(engine.store, registry, engine.connections, self._directory, home.name)
        self._reviewer = _RecordingReviewer(
            replace(sources, directory=self._live), engine.runtime.dependencies
        )
        with ExitStack() as on_failure:
            listener = on_failure.enter_context(prepare(settings, apps))
            self._replica = Replica(settings, sources, self._reviewer, listener)
            on_failure.pop_all()
        self._in_force: dict[str, Member] = {}  # each cluster as it was when it got its configurations
        self.problems: dict[str, str] = {}  # why a cluster that is up has not got them
        self.warnings = self._reviewer.warnings

    def close(self) -> None:
        self._replica.server.stop(within=_TIME_TO_STOP)

    def follow(self, servers: Mapping[str, ApiServer]) -> None:
        """Returns once those of the servers that are up, and in the fleet, call the right handlers."""
        self._live.down = frozenset(name for name, one in servers.items() if not one.process.running)
        self._live.refresh()
        members, self.problems = _members_of(self._live), {}
        changed = [
            name
            for name in members.keys() & (servers.keys() - self._live.down)
            if self._in_force.get(name) != members[name]
        ]
        if not changed:
            return
        registrar = self._replica.registrar
        registrar.stand_down()  # It would otherwise report an earlier failure, while it tries again.
        wait_until(self._has_tried_all, timeout=_TIMEOUT, what="the handlers to be registered")
        for name in changed:
            if name in registrar.registered:
                await_configurations(servers[name])
                self._in_force[name] = members[name]
            elif name in registrar.problems:
                self.problems[name] = registrar.problems[name]

    def take_skipped(self) -> list[str]:
        """The failures that `Ignore` has let pass since the last call."""
        skipped = self._reviewer.skipped
        return [skipped.pop(0) for _ in range(len(skipped))]

    def _has_tried_all(self) -> bool:
        self._replica.exchange()
        registrar = self._replica.registrar
        return _members_of(self._directory).keys() <= {*registrar.registered, *registrar.problems}


class _LiveDirectory(Directory):
    """A cache lags behind what a test has just written, so it answers only for a cluster that is down."""

    down = frozenset[str]()

    def _watched(self) -> frozenset[str]:
        return self.down


class _RecordingReviewer(Reviewer):
    def __init__(self, sources: Sources, dependencies: Dependencies) -> None:
        super().__init__(sources, dependencies, shows_errors=True)
        self.warnings: list[str] = []
        self.skipped: list[str] = []

    async def review(self, caller: Caller, review: Review) -> Verdict:
        verdict = await super().review(caller, review)
        self.warnings += verdict.warnings
        if verdict.is_failure and not verdict.refusal:
            write = f"{review.operation} {review.kind.kind} {caller.cluster}/{review.namespace}/{review.name}"
            self.skipped.append(f"{write}: {verdict.warnings[-1]}")
        return verdict


def _members_of(directory: Directory) -> dict[str, Member]:
    listing = directory.listing
    return {
        name: one for name, one in listing.members.items() if name in listing.registered and not one.leaving
    }
