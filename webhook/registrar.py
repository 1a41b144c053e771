"""Keeping each cluster's webhook configurations in step with the handlers and the keys."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from ..api.admission.handlers import HandlerSpec
from ..fleet.registration.background_tasks import BackgroundTasks
from ..installation.webhooks.configurations import KINDS, OWNER, TIMEOUT, Configurations
from ..kube.client import KubeClient
from ..model.builtin_kinds import plural_of
from ..model.errors import Forbidden, NotServed, WireloomError
from ..model.kinds import Kind
from ..model.names import digest
from ..model.objects import Object
from ..settings import Settings
from ..store.membership.registry import Member
from .addresses import url_of
from .exemptions import own_finalizers, spared_namespaces
from .manifests import webhook_of
from .sources import Sources
from .tls.authorities import Authority

SETTLE = 3.0  # An API server goes by a configuration only a moment after it has stored it.
_RECHECK = 30.0  # Someone may have edited or deleted a configuration.
_RECHECKS_A_SECOND = 3  # In a large fleet, this limit makes each cluster's rarer.
_CLUSTERS_AT_ONCE = 64

log = structlog.get_logger()


@dataclass(frozen=True)
class Keys:
    """The authority whose tokens clusters are to send, and the anchors that they are to trust."""

    authority: Authority
    anchors: tuple[str, ...]

    @property
    def marks(self) -> set[str]:
        """One name for each of those, under which the time is noted when a cluster got it."""
        return {self.authority.name, *map(digest, self.anchors)}


class Registrar:
    """`step` never waits for a cluster. What it has found so far is in the attributes."""

    def __init__(self, sources: Sources, settings: Settings, configurations: Configurations) -> None:
        self._sources = sources
        self._settings = settings
        self._configurations = configurations
        self._tasks = BackgroundTasks(_CLUSTERS_AT_ONCE, lambda: None)
        self._since: dict[str, dict[str, float]] = {}  # by cluster, since when it has had each of Keys.marks
        self.registered: list[str] = []
        self.problems: dict[str, str] = {}
        self.trusted: list[str] = []  # the digests of the anchors that every cluster which answers has
        self.in_force = ""  # the name of the authority whose tokens every cluster has

    def step(self, keys: Keys) -> None:
        listing, now = self._sources.directory.listing, time.monotonic()
        members = [one for one in listing.members.values() if not one.leaving]
        every, marks = max(_RECHECK, len(members) / _RECHECKS_A_SECOND), keys.marks
        registered, problems, silent = [], {}, set()
        for member in (one for one in members if one.name in listing.registered):
            work = partial(self._register, member, keys)
            if not (result := self._tasks.ask(member.name, "register", (member, keys), work, every=every)):
                continue
            if problem := str(result.error or result.value):
                problems[member.name] = problem
            if result.error:
                silent.add(member.name)
            else:
                registered.append(member.name)
                earlier = self._since.get(member.name, {})
                self._since[member.name] = {mark: earlier.get(mark, now) for mark in marks}
        self._tasks.keep_only(listing.registered)
        self._since = {one.name: self._since.get(one.name, {}) for one in members}
        for cluster, problem in sorted(problems.items() - self.problems.items()):
            log.warning("a cluster's handlers may not be called", cluster=cluster, error=problem)

        def lacking(mark: str) -> set[str]:
            return {name for name, since in self._since.items() if now - since.get(mark, now) < SETTLE}

        self.registered, self.problems = registered, problems
        self.trusted = [
            one for one in map(digest, keys.anchors) if lacking(one) & listing.registered <= silent
        ]
        self.in_force = "" if lacking(keys.authority.name) else keys.authority.name

    def stand_down(self) -> None:
        """Another replica may change the configurations, so all that is known of them is forgotten."""
        self._tasks.keep_only(())
        self._since, self.registered, self.problems, self.trusted, self.in_force = {}, [], {}, [], ""

    def _register(self, member: Member, keys: Keys) -> str:
        """Returns what is amiss although the configurations are in place."""
        api, registry, unserved = self._sources.connections.client(member), self._sources.registry, set[str]()
        if not registry.scope.may_write(member.name):
            self._require_none_in(api)
            return ""
        handlers = [one for one in registry.handlers.values() if one.runs_in(member)]
        spared = spared_namespaces(self._settings, at_home=member.is_home)

        def entry(handler: HandlerSpec) -> Object:
            try:
                plural = api.resource(handler.kind, timeout=TIMEOUT).plural
            except NotServed:  # The entry must be there before the first object is.
                plural = plural_of(handler.kind)
                unserved.update([] if handler.optional else [str(handler.kind)])
            finalizers = own_finalizers(handler.kind, registry.controllers.values())
            url = url_of(self._settings.webhook_url, handler, member, keys.authority)
            return webhook_of(
                handler,
                plural=plural,
                url=url,
                bundle="".join(keys.anchors),
                spared=spared,
                finalizers=finalizers,
            )

        for phase, kind in KINDS.items():
            webhooks = [entry(one) for one in handlers if one.phase == phase]
            try:
                self._keep(api, member, kind, webhooks)
            except Forbidden as error:
                if webhooks:
                    side = "" if member.is_home else " --for member"
                    advice = f"apply what `wireloom rbac{side}` prints, given the APPs and --webhook-url"
                    raise WireloomError(f"its {kind.kind} cannot be kept ({error}): {advice}") from None
        if unserved:
            advice = "check the spelling, install the CRD, or narrow clusters="
            return f"it does not serve {', '.join(sorted(unserved))}: {advice}"
        for one in registry.handlers.values():
            if one.clusters == member.name and one not in handlers:
                return f"{one} has its name in clusters=, which selects by label: give it a label to select"
        return ""

    def _require_none_in(self, api: KubeClient) -> None:
        """A configuration that cannot be kept holds back a rotation, which would make its token void."""
        if left := list(self._configurations.remove_from(api, dry_run=True)):
            raise WireloomError(
                f"--only-cluster leaves it out, and it still has {left[0]}: delete that, or name the cluster"
            )

    def _keep(self, api: KubeClient, member: Member, kind: Kind, webhooks: Sequence[Object]) -> None:
        configurations, where = self._configurations, {"cluster": member.name, "kind": kind.kind}
        found = configurations.find(api, kind)
        if not webhooks:
            if found and configurations.is_ours(found):
                configurations.delete(api, kind, found)
                log.info("handlers unregistered", **where)
            return
        if not found and not member.is_home:
            self._sources.connections.labels_now(member)  # It raises if `cluster remove` has just been here.
        if found and not (configurations.is_ours(found) or self._calls_us(found) or self._settings.take_over):
            raise WireloomError(
                f"its {kind.kind} {configurations.name} is another installation's: "
                "use another --installation, or --take-over if that one has gone"
            )
        metadata = {"name": configurations.name, "annotations": {OWNER: configurations.owner}}
        manifest = {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": metadata,
            "webhooks": webhooks,
        }
        # It is sent as sensitive, since a refusal could quote the token.
        stored, _ = api.apply(
            manifest, manager=self._settings.installation, force=True, sensitive=True, timeout=TIMEOUT
        )
        if not found or found["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"]:
            log.info("handlers registered", **where, handlers=len(webhooks))

    def _calls_us(self, configuration: Object) -> bool:
        """Its owner differs once the installation has moved to another home cluster."""
        urls = (one["clientConfig"].get("url", "") for one in configuration.get("webhooks") or ())
        return all(url.startswith(f"{self._settings.webhook_url}/") for url in urls)
