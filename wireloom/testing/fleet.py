"""What a test holds: clusters, and the operator's runtime in the test's own process."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..api.controllers import Controller
from ..api.declarations import Requeue
from ..client.dependency import Dependency
from ..client.direct import Client
from ..inprocess.lag import Comparisons, cache_lag, health_lag, registry_lag
from ..local import wait_until
from ..model.errors import UsageError, WireloomError
from ..model.keys import Key
from ..reconcile.reconciler import singleton_key
from ..store.inspect.reports import Reports
from ..store.membership.registry import title_of
from ..store.work_items import LastFailure, WorkItem
from .environment import HOME_NAME, BorrowedCluster, Environment
from .recording import RecordingClients
from .servers import Stamps

_CATCH_UP_TIMEOUT = 60
_MOST_LINES = 20
_VERBS = {"failing": "fails", "terminal": "fails for good", "parked": "is parked"}


class Fleet:
    """Real API servers, and an operator whose keys run only within these methods.

    Get one from the `wireloom_fleet` fixture. The home cluster is called "mgmt".
    """

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._engine = engine = environment.engine
        self._reports = Reports(engine.store.connection)
        self._errors: dict[WorkItem, BaseException] = {}
        self._have_run: set[WorkItem] = set()
        self._comparisons = Comparisons(self._stamps_of)
        self._recording = RecordingClients(engine.connections, engine.controller_registry.guarded)
        engine.runtime.clients = self._recording
        engine.runtime.on_error = self._errors.__setitem__
        self._admission = environment.admission
        if self._admission:
            self._catch_up()
            self._require_handlers_in(environment.clusters)

    @property
    def home(self) -> Client:
        """The home cluster, with an administrator's rights."""
        return self.cluster(HOME_NAME)

    @property
    def warnings(self) -> list[str]:
        """The warnings that admission handlers have given, oldest first. A test may clear the list."""
        return self._admission.warnings if self._admission else []

    def cluster(self, name: str) -> Client:
        """A cluster, with an administrator's rights."""
        return self._borrowed(name).admin

    def kubeconfig(self, name: str = HOME_NAME) -> Path:
        """An administrator's kubeconfig, for a program that the test starts."""
        return self._borrowed(name).server.kubeconfig

    def register(self, name: str, *, labels: Mapping[str, str] | None = None) -> Client:
        """Add a member or, if it is there already, give it these labels instead of its own."""
        self._environment.register(name, labels or {})
        self._catch_up()
        self._require_handlers_in([name])
        # The watcher does this too, but nothing shows when it has.
        singletons = [
            one.name for one in self._engine.controller_registry.controllers.values() if one.singleton
        ]
        self._wake(WorkItem(controller, singleton_key(controller, name)) for controller in singletons)
        return self.cluster(name)

    @contextmanager
    def outage(self, name: str) -> Iterator[None]:
        """Stop a member's API server for the length of a `with` block."""
        if name == HOME_NAME:
            raise UsageError("only a member can have an outage, not the home cluster")
        server = self._borrowed(name).server
        self._catch_up()
        server.stop()
        try:
            self._follow_clusters()
            yield
        finally:
            server.start()
            self._follow_clusters()

    def replace(self, dependency: Dependency[Any] | str, value: object) -> None:
        """Have `ctx.use` give `value` in this test. Name a dependency that is declared within a function."""
        declared = [one for app in self._environment.apps for one in app._dependencies]
        named = [one for one in declared if one.name == dependency]
        found = [dependency] if isinstance(dependency, Dependency) else named
        if not found:
            known = ", ".join(sorted(one.name for one in declared)) or "none"
            raise UsageError(f"no dependency is named {dependency!r}: the apps have {known}")
        self._engine.runtime.dependencies.replaced.update(dict.fromkeys(found, value))

    def reconcile(self, key: Key | str, *, controller: Controller | str | None = None) -> Requeue | None:
        """Run one key once, on current caches, and return or raise what its reconciler does.

        A `key` in text is cluster/namespace/name. `controller` is needed if the apps have several.
        """
        __tracebackhide__ = True
        item = WorkItem(self._name_of(controller), key if isinstance(key, Key) else Key.parse(key))
        self._catch_up()
        spec = self._engine.controller(item.controller)
        if spec.fan_out and spec.is_delivery:  # Its coordinator says whether the cluster is selected.
            self._engine.run(
                WorkItem(spec.fan_out.coordinator, Key(HOME_NAME, item.key.namespace, item.key.name))
            )
        self._errors.pop(item, None)
        outcome = self._engine.run(item, timed=False)
        self._have_run.add(item)
        if item in self._errors:
            raise self._errors[item]
        if outcome.last_failure:
            raise AssertionError(_describe(item, outcome.last_failure))
        return None if outcome.after is None else Requeue(after=outcome.after)

    def settle(self, *, timeout: float = 120, check: bool = True) -> None:
        """Run keys until none is due. Timers are not waited for, but keys that failed before are retried.

        It fails if keys still run after `timeout` seconds and, with `check`, if any ends failed or parked,
        or an admission handler has failed under `failure_policy="Ignore"`.
        """
        __tracebackhide__ = True
        self._catch_up()
        self._wake(
            item
            for item, last_failure in self._reports.last_failures().items()
            if last_failure.state == "failing"
        )
        self._run_until_quiet(timeout)
        if check:
            self._check()
        elif self._admission:
            self._admission.take_skipped()

    def assert_idempotent(self) -> None:
        """Settle, run every key once more, and fail if that writes anything."""
        __tracebackhide__ = True
        self.settle()
        members, writes = self._engine.store.registry.members(), list[str]()
        for item in sorted(item for item in self._have_run if item.key.cluster in members):
            self._recording.writes.clear()
            self._engine.run(item)
            writes += (f"{_title(item)}: {write}" for write in self._recording.writes)
        if writes:
            raise AssertionError(_listing("a second run wrote again", writes))
        self._check()

    def _borrowed(self, name: str) -> BorrowedCluster:
        if name not in self._environment.clusters:
            raise UsageError(
                f"the fleet has no cluster {name!r}, only {', '.join(self._environment.clusters)}"
            )
        return self._environment.clusters[name]

    def _name_of(self, controller: Controller | str | None) -> str:
        if controller is not None:
            return controller if isinstance(controller, str) else controller.name
        declared = self._engine.controller_registry.controllers.values()
        if len(names := sorted(one.name for one in declared if not one.is_coordinator)) != 1:
            raise UsageError(f"say which controller= is to run: the apps have {', '.join(names) or 'none'}")
        return names[0]

    def _wake(self, work_items: Iterable[WorkItem]) -> None:
        self._engine.store.queue.wake(work_items, "fresh", cause="asked")

    def _stamps_of(self, name: str) -> Stamps:
        borrowed = self._environment.clusters.get(name)
        return Stamps(borrowed.server if borrowed else None)

    def _catch_up(self) -> None:
        def behind() -> Iterator[str]:
            """In this order, since each follows from the one before."""
            yield from registry_lag(self._engine)
            yield from cache_lag(self._engine, shared=True, earlier=self._comparisons)
            yield from health_lag(self._engine)

        try:
            wait_until(lambda: not any(behind()), timeout=_CATCH_UP_TIMEOUT, what="the watcher")
        except WireloomError:
            raise AssertionError(_listing("the watcher has not caught up with", list(behind()))) from None
        self._follow_clusters()

    def _follow_clusters(self) -> None:
        if self._admission:
            self._admission.follow({name: one.server for name, one in self._environment.clusters.items()})

    def _require_handlers_in(self, clusters: Iterable[str]) -> None:
        problems = self._admission.problems if self._admission else {}
        if lines := [f"{name}: {problems[name]}" for name in clusters if name in problems]:
            raise AssertionError(_listing("the handlers cannot be registered in", lines))

    def _check_handlers(self) -> None:
        """The plugin calls this after the test too, since one of handlers alone need never settle."""
        __tracebackhide__ = True
        if lines := self._admission and self._admission.take_skipped():
            raise AssertionError(_listing('failure_policy="Ignore" has hidden a failure', lines))

    def _run_until_quiet(self, timeout: float) -> None:
        __tracebackhide__ = True
        runs, deadline, is_current = Counter[WorkItem](), time.monotonic() + timeout, True
        while (outcomes := self._engine.step()) or not is_current:
            if is_current := not outcomes:
                self._catch_up()
            runs.update(outcome.item for outcome in outcomes)
            self._have_run.update(outcome.item for outcome in outcomes)
            if outcomes and time.monotonic() > deadline:
                lines = [f"{_title(item)} ran {count} times" for item, count in runs.most_common(5)]
                lines += (f"lately: {write}" for write in self._recording.writes[-3:])
                raise AssertionError(_listing(f"the keys have not settled in {timeout:g} s", lines))

    def _check(self) -> None:
        __tracebackhide__ = True
        self._check_handlers()
        self._require_handlers_in(self._environment.clusters)
        store, last_failures = self._engine.store, sorted(self._reports.last_failures().items())
        lines = [_describe(item, last_failure) for item, last_failure in last_failures]
        lines += (
            f"{title_of(one.secret)} gives no cluster: {one.error}" for one in store.registry.rejections()
        )
        lines += (
            f"{state.kind} cannot be watched in cluster {name}: {state.error}"
            for name in store.registry.members()
            if name not in self._environment.clusters
            or self._environment.clusters[name].server.process.running
            for state in store.caches.states(name)
            if state.error
        )
        if lines:
            causes = (
                self._errors.get(item)
                for item, last_failure in last_failures
                if last_failure.state != "parked"
            )
            raise AssertionError(_listing("the fleet has not settled", lines)) from next(causes, None)


def _title(item: WorkItem) -> str:
    return f"{item.controller} {item.key}"


def _describe(item: WorkItem, last_failure: LastFailure) -> str:
    return f"{_title(item)} {_VERBS[last_failure.state]}: {last_failure.error}"


def _listing(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return "\n  ".join([f"{heading}:", *lines[:_MOST_LINES], *more])
