"""Whether each cluster calls the admission handlers, and whether anything answers it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..api.admission.handlers import HandlerSpec
from ..client.scope import Scope
from ..installation.members.roster import Cluster
from ..installation.webhooks.configurations import KINDS, Configurations, configuration_name
from ..model.errors import Forbidden, NotFound
from ..model.objects import Object
from ..observability.situation import Situation
from ..settings import Settings
from ..store.membership.registry import Member
from ..store.membership.webhook_replicas import WebhookReplica
from .findings import Finding, Status, from_message

_CHECK = "admission"
_START = "Start `wireloom webhook` with the APPs and --webhook-url, or give that flag to `wireloom run`"


@dataclass(frozen=True)
class Registered:
    """The entries of our configurations in one cluster, by phase. They are None if they may not be read."""

    member: Member
    entries: Mapping[str, Sequence[Object]] | None


class AdmissionCheck:
    """It says nothing of a cluster that needs no handler and calls none."""

    def __init__(self, handlers: Iterable[HandlerSpec], settings: Settings, timeout: float) -> None:
        self._required = [one for one in handlers if not one.optional]
        self._settings = settings
        self._name = configuration_name(settings.installation)
        self._timeout = timeout

    def look(self, cluster: Cluster, configurations: Configurations) -> Registered:
        entries = {}
        try:
            for phase, kind in KINDS.items():
                with suppress(NotFound):
                    found = cluster.client.get(kind, "", self._name, timeout=self._timeout)
                    if configurations.is_ours(found) and found.get("webhooks"):
                        entries[phase] = found["webhooks"]
        except Forbidden:
            return Registered(cluster.member, None)
        return Registered(cluster.member, entries)

    def findings(self, registered: Registered, situation: Situation | None) -> Iterator[Finding]:
        """With no `situation`, it is not known which processes run."""
        if found := self._judge(registered, situation):
            yield replace(found, cluster=registered.member.name)

    def _judge(self, registered: Registered, situation: Situation | None) -> Finding | None:
        member, entries = registered.member, registered.entries
        registrar = situation.replicas[0] if situation and situation.replicas else None
        if registrar and (problem := registrar.problems.get(member.name)):
            return _of_problem(problem, is_registered=member.name in registrar.registered)
        may_write = Scope.of(self._settings).may_write(member.name)
        required = [one for one in self._required if may_write and one.runs_in(member)]
        if entries is None:
            message = "Its webhook configurations may not be read."
            remedy = "Grant its account what `wireloom rbac` prints for the APPs."
            return Finding("unchecked", _CHECK, message, remedy) if required else None
        if entries and situation and not registrar:
            return self._unanswered(entries)
        names = {(phase, one["name"]) for phase, some in entries.items() for one in some}
        if missing := [one for one in required if (one.phase, one.webhook_name) not in names]:
            return self._unregistered(missing, situation, registrar)
        if entries and not situation:
            message = "It calls the webhook, and only the roles' Redis can tell whether that runs."
            return Finding("unchecked", _CHECK, message, "Give the roles' --redis.")
        return Finding("ok", _CHECK, f"Handlers that it calls: {len(names)}.") if entries else None

    def _unanswered(self, entries: Mapping[str, Sequence[Object]]) -> Finding:
        kinds = ",".join(KINDS[phase].kind.lower() for phase in entries)
        remedy = f"{_START}. To do without the handlers, run there: kubectl delete {kinds} {self._name}"
        refusing = (one for some in entries.values() for one in some if one["failurePolicy"] == "Fail")
        if resources := sorted({rule["resources"][0] for one in refusing for rule in one["rules"]}):
            message = f"No replica of the webhook is alive, so it refuses writes of {', '.join(resources)}."
            return Finding("fault", _CHECK, message, remedy)
        message = "No replica of the webhook is alive, so it admits writes unchecked."
        return Finding("warning", _CHECK, message, remedy)

    def _unregistered(
        self, missing: Sequence[HandlerSpec], situation: Situation | None, registrar: WebhookReplica | None
    ) -> Finding:
        details = tuple(f"{one.name}, of {one.kind}" for one in missing)

        def finding(status: Status, cause: str, remedy: str) -> Finding:
            return Finding(status, _CHECK, f"It does not call these handlers{cause}.", remedy, details)

        served = {name for replica in (situation.replicas if situation else ()) for name in replica.handlers}
        if registrar and any(f"{one.phase}/{one.id}" not in served for one in missing):
            return finding("fault", ", and the webhook lacks some", "Give every APP to the webhook.")
        if registrar:
            remedy = (
                "Run this again once the replicas of older code have gone. If it stays so, read their log."
            )
            return finding("warning", " yet", remedy)
        if situation and situation.alive:
            return finding("fault", ", since no webhook runs", f"{_START}.")
        if self._settings.webhook_url:
            return Finding("ok", _CHECK, f"Handlers that the webhook will register: {len(missing)}.")
        return finding("warning", ", and will not without the webhook role", f"{_START}.")


def _of_problem(problem: str, *, is_registered: bool) -> Finding:
    if is_registered:  # The configurations are in place, and yet some handler is never asked.
        return from_message("warning", _CHECK, f"Its handlers are registered, but {problem}", "")
    text = f"The webhook cannot register its handlers: {problem}"
    return from_message("fault", _CHECK, text, "Read the webhook's log.")
