"""Writing CRDs into one cluster."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...kube.client import KubeClient
from ...kube.discovery import StrayNotFound
from ...model.errors import ApiError, Conflict, Forbidden, NotFound, NotServed
from ...model.kinds import CRD, Kind
from ...model.objects import Object
from . import objections
from .objections import MANAGER

FAILED = "failed"
_ESTABLISHING = 60.0
_POLL = 0.1
_ATTEMPTS = 3
_NOT_AUTHORIZED = 'resource "customresourcedefinitions"'  # An admission rule's 403 lacks these words.


@dataclass(frozen=True)
class Result:
    cluster: str
    crd: str  # empty if it is about the whole cluster
    result: str  # created, upgraded, unchanged, skipped or failed
    note: str = ""


@dataclass(frozen=True)
class Policy:
    dry_run: bool = False
    take_ownership: bool = False
    allow_removals: bool = False


class _Refused(Exception):
    """One CRD is left as it is. The others can still be written."""


class CrdInstaller:
    """Creates and upgrades one cluster's CRDs."""

    def __init__(self, cluster: str, client: KubeClient, policy: Policy) -> None:
        self._cluster = cluster
        self._client = client
        self._policy = policy
        self.results: list[Result] = []

    def install(self, crds: Sequence[Object]) -> None:
        """Raises if the whole cluster is of no use. `results` then has what was done until then."""
        for crd in crds:
            self.results.append(Result(self._cluster, crd["metadata"]["name"], *self._attempt(crd)))
        deadline = time.monotonic() + _ESTABLISHING
        for place, (crd, result) in enumerate(zip(crds, self.results, strict=True)):
            is_written = result.result == "unchanged" or not (result.result == FAILED or self._policy.dry_run)
            if is_written and (problem := self._await(crd, deadline)):
                self.results[place] = replace(result, result=FAILED, note=problem)

    def _attempt(self, crd: Object) -> tuple[str, str]:
        try:
            for _ in range(_ATTEMPTS - 1):
                with suppress(Conflict):  # It has changed since it was judged, so it is judged again.
                    return self._write(crd)
            return self._write(crd)
        except (_Refused, ApiError) as error:
            if isinstance(error, Forbidden) and _NOT_AUTHORIZED in str(error):
                raise
            return FAILED, str(error)

    def _write(self, crd: Object) -> tuple[str, str]:
        client, policy = self._client, self._policy
        try:
            present = client.get(CRD, "", crd["metadata"]["name"])
        except NotFound:
            self._refuse_second_plural(crd)
            client.apply(crd, manager=MANAGER, dry_run=policy.dry_run)
            return "created", ""
        if reason := objections.impossible(present, crd):
            raise _Refused(reason)
        pinned = crd | {
            "metadata": crd["metadata"] | {"resourceVersion": present["metadata"]["resourceVersion"]}
        }
        # Only the server knows its defaults, so only its dry run can tell whether anything would change.
        if client.apply(pinned, manager=MANAGER, force=True, dry_run=True)[0]["spec"] == present["spec"]:
            return "unchanged", ""
        note = self._judge(present, crd)
        if not policy.dry_run:
            client.apply(pinned, manager=MANAGER, force=True)
        return "upgraded", note

    def _judge(self, present: Object, crd: Object) -> str:
        """Raises with every objection that no flag has waived. Returns those that one has."""
        waived, standing = [], []
        if owners := " and ".join(objections.other_owners(present)):
            if self._policy.take_ownership:
                waived.append(f"taken from {owners}")
            else:
                standing.append(f"it belongs to {owners}: upgrade it there, or pass --take-ownership")
        if removed := ", ".join(objections.removals(present, crd)):
            if self._policy.allow_removals:
                waived.append(f"removes {removed}")
            else:
                standing.append(
                    f"objects would lose {removed}: "
                    "use the operator's newest release, or pass --allow-removals"
                )
        if standing:
            raise _Refused("; ".join(standing))
        return "; ".join(waived)

    def _refuse_second_plural(self, crd: Object) -> None:
        """The server would store such a CRD, and never establish it."""
        for kind in _kinds_of(crd):
            with suppress(NotServed):
                if (plural := self._client.resource(kind).plural) != crd["spec"]["names"]["plural"]:
                    raise _Refused(f"the cluster has {kind} as {plural}: give its Resource that plural=")

    def _await(self, crd: Object, deadline: float) -> str:
        """Empty once the CRD is established, and all its versions are in discovery."""
        while True:
            status = self._client.get(CRD, "", crd["metadata"]["name"]).get("status", {})
            conditions = {one["type"]: one for one in status.get("conditions") or ()}
            if (names := conditions.get("NamesAccepted", {})).get("status") == "False":
                return f"the server does not accept its names ({names.get('message')}): change the Resource's"
            if conditions.get("Established", {}).get("status") == "True":
                with suppress(NotServed, StrayNotFound):
                    for kind in _kinds_of(crd):
                        self._client.resource(kind)
                    return ""
            if time.monotonic() > deadline:
                return f"it was not established within {_ESTABLISHING:g} s: see its conditions"
            time.sleep(_POLL)


def _kinds_of(crd: Object) -> list[Kind]:
    spec = crd["spec"]
    return [Kind(f"{spec['group']}/{one['name']}", spec["names"]["kind"]) for one in spec["versions"]]
