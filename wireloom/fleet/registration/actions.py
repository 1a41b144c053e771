"""Every API call of registration. Each runs in the background, so no method here waits for a cluster."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

import structlog

from ...client.scope import Scope
from ...kube.client import KubeClient
from ...model.errors import Conflict, NotFound, Unreachable
from ...model.objects import Object, finalizers_of
from ...settings import Settings
from ..client_cache import Contents
from ..connections import Connections
from ..identity import identity_of
from ..secret_formats import SecretFormat, cluster_name, format_of, labels_of, may_label_home, ref_of
from . import events, secret_finalizer
from .background_tasks import BackgroundTasks, TaskResult
from .decision import Candidate, Problem
from .graces import Grace, Graces
from .inventory import Inventory

PROBE_TIMEOUT = 5.0
_RECHECK = 30.0  # Identities are probed again, since a cluster can be rebuilt at the same address.
_RECHECKS_A_SECOND = 3  # In a large fleet, this limit makes each cluster's probes rarer.
_HOME = ""  # The subject of tasks about the home cluster. Other subjects are Secrets' UIDs.

log = structlog.get_logger()


class RegistrationActions:
    """Reads Secrets, probes clusters and sets finalizers, and answers with what is known so far."""

    def __init__(self, connections: Connections, settings: Settings, on_news: Callable[[], None]) -> None:
        self._connections = connections
        self._settings = settings
        self._scope = Scope.of(settings)
        self._graces = Graces(connections.home, settings)
        self._has_graces = False
        self._recheck = _RECHECK
        self.yields = False  # Whether an installation of this name on another Redis manages the Secrets.
        # Members get threads of their own, so that silent ones cannot use up those that read Secrets.
        self._at_home = BackgroundTasks(16, on_news)
        self._reads = BackgroundTasks(16, on_news)
        self._in_members = BackgroundTasks(64, on_news)

    def expect(self, clusters: int) -> None:
        self._recheck = max(_RECHECK, clusters / _RECHECKS_A_SECOND)

    def keep_only(self, registering: Collection[str] = (), leaving: Collection[str] = ()) -> None:
        """Secrets, by UID. One that is leaving may stay for long, so its credentials are let go at once."""
        self._at_home.keep_only({_HOME, *registering, *leaving})
        for tasks in (self._reads, self._in_members):
            tasks.keep_only(registering)
        self._connections.candidates = frozenset(registering)

    def home_identity(self) -> TaskResult[str] | None:
        probe = partial(identity_of, self._connections.home)
        return self._at_home.ask(_HOME, "probe", None, probe, every=_RECHECK)

    def stored_graces(self) -> list[Grace] | None:
        """None until the home cluster has answered. An installation that may not read them has none."""
        outcome = self._at_home.ask(_HOME, "read graces", None, self._graces.running)
        return None if outcome is None or isinstance(outcome.error, Unreachable) else outcome.value or []

    def store_graces(self, graces: Sequence[Grace]) -> bool:
        """Whether an attempt has ended, or none is needed."""
        self._has_graces |= bool(graces)  # From then on, storing none takes the ended ones off the Lease.
        if not self._has_graces or self.yields or not self._scope.may_write(self._settings.cluster_name):
            return True
        outcome = self._at_home.ask(_HOME, "store graces", graces, partial(self._graces.add, graces))
        return outcome is not None or not graces

    def vet(self, secret: Object, inventory: Inventory) -> Candidate:
        """As far as is known by now. The steps are: finalizer, contents, identity."""
        metadata, cluster = secret["metadata"], inventory.cluster_beside(secret)
        name = cluster_name(secret, self._settings) or ""
        # Only their contents show which name these two ask for, if any.
        must_be_read = format_of(secret, self._settings) in (
            SecretFormat.ARGO_CD,
            SecretFormat.CLUSTER_PROFILE,
        )
        so_far = partial(
            Candidate,
            secret=ref_of(secret),
            created=metadata["creationTimestamp"],
            labels=labels_of(secret, cluster),
            paused=cluster.get("spec", {}).get("paused") is True,
        )
        reading = self._mark(secret) and self._read(secret)
        if not reading or not (contents := reading.value):
            if not reading or isinstance(reading.error, NotFound | Unreachable):
                return so_far(pending=True, name="" if must_be_read else name)
            return so_far(name=name, error=f"the {secret['kind']} cannot be read: {reading.error}")
        if contents.stands_for_home:
            home = so_far(name=self._settings.cluster_name, is_home=True)
            return home if may_label_home(secret, self._settings) else dataclasses.replace(home, labels={})
        candidate = so_far(
            secret=contents.ref or ref_of(secret),
            name=contents.name or name,
            error=contents.error,
            pending=not inventory.clusters_known,
        )
        if contents.client is None:
            return candidate
        probe = self._probe(secret, contents.client)
        return dataclasses.replace(
            candidate,
            pending=candidate.pending or probe is None,
            server=contents.client.access.server,
            identity=(probe and probe.value) or "",
        )

    def release(self, secret: Object, unfinished: Sequence[str]) -> None:
        """Take our finalizer and annotation off a leaving Secret. `unfinished` are departure controllers."""
        outcome = self._mark(secret, unfinished)
        if outcome and outcome.error and not isinstance(outcome.error, Unreachable | Conflict):
            self.report(secret, Problem("SecretNotReleased", f"cannot remove the finalizer: {outcome.error}"))

    def tend(self, secret: Object, candidate: Candidate) -> list[Problem] | None:
        """Look after a member's finalizer and ConfigMap. What is amiss, or None while that is not known."""
        steps = [
            ("SecretNotMarked", "the Secret's finalizer and annotation are not set", self._mark(secret)),
            ("ClusterNameNotSet", "ConfigMap default/clustername is not set", self._name(secret, candidate)),
        ]
        self._protect_binding(secret)
        problems = []
        for reason, what, outcome in steps:
            if outcome is None or isinstance(outcome.error, Unreachable | Conflict):
                return None
            if outcome.error:
                problems.append(Problem(reason, f"{what}: {outcome.error}"))
        return problems

    def report(self, secret: Object, problem: Problem) -> None:
        """In the log, and as an Event on the Secret."""
        ref, source = ref_of(secret), self._settings.installation
        say = partial(log.warning, problem.message, secret=ref.place, reason=problem.reason)
        send = partial(
            events.warn, self._connections.home, secret, problem.reason, problem.message, source=source
        )
        # These are two tasks, so that an Event that is refused and retried is logged only once.
        self._at_home.ask(ref.uid, f"log {problem.reason}", problem, say)
        if self._may_touch(secret):
            self._at_home.ask(ref.uid, f"event {problem.reason}", problem, send)

    def _may_touch(self, secret: Object) -> bool:
        scope, settings = self._scope, self._settings
        is_ours = not scope.only or scope.includes(cluster_name(secret, settings) or "")
        return is_ours and scope.may_write(settings.cluster_name) and not self.yields

    def _mark(self, secret: Object, unfinished: Sequence[str] = ()) -> TaskResult[None] | None:
        if not self._may_touch(secret) or secret_finalizer.patch_for(secret, self._settings) is None:
            return TaskResult()
        work = partial(secret_finalizer.sync, self._connections.home, secret, self._settings, unfinished)
        return self._at_home.ask(secret["metadata"]["uid"], "mark", ref_of(secret), work)

    def _protect_binding(self, secret: Object) -> None:
        """For a Secret that had our finalizer before the roles had the binding."""
        metadata = secret["metadata"]
        if self._may_touch(secret) and secret_finalizer.FINALIZER in finalizers_of(secret):
            work = partial(
                secret_finalizer.tend_binding,
                self._connections.home,
                metadata["namespace"],
                self._settings,
                is_needed=True,
            )
            self._at_home.ask(_HOME, f"hold the binding in {metadata['namespace']}", None, work)

    def _read(self, secret: Object) -> TaskResult[Contents] | None:
        ref, every = ref_of(secret), self._recheck if self._settings.allow_files else math.inf
        return self._reads.ask(ref.uid, "read", ref, partial(self._connections.read, ref), every=every)

    def _probe(self, secret: Object, client: KubeClient) -> TaskResult[str] | None:
        probe = partial(identity_of, client, timeout=PROBE_TIMEOUT)
        return self._in_members.ask(
            secret["metadata"]["uid"], "probe", client.access, probe, every=self._recheck
        )

    def _name(self, secret: Object, candidate: Candidate) -> TaskResult[None] | None:
        settings, manager = self._settings, self._settings.installation
        if not settings.clustername_configmap or secret_finalizer.manager_of(secret) != manager:
            return TaskResult()
        if self.yields or not self._scope.may_write(candidate.name):
            return TaskResult()
        reading = self._read(secret)
        client = reading and reading.value and reading.value.client
        probe = client and self._probe(secret, client)
        # An identity that has come in since the decision may yet show this to be a second name.
        if not client or not probe or probe.error or probe.value != candidate.identity:
            return None
        work = partial(events.write_name, client, candidate.name, manager=manager, timeout=PROBE_TIMEOUT)
        inputs = (client.access, candidate.identity, candidate.name)
        return self._in_members.ask(candidate.secret.uid, "name", inputs, work, every=self._recheck)
