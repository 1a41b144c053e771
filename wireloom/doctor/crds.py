"""Whether a cluster serves the declared kinds as their models describe them."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ..installation.members.roster import Cluster
from ..kube.resources import ApiResource
from ..manifests.pruning import losses
from ..manifests.schemas import schema_of
from ..model.builtin_kinds import is_built_in, plural_of
from ..model.errors import ApiError, NotServed, UsageError
from ..model.kinds import Kind
from ..model.typed.resources import Resource
from .declared_kinds import Use
from .findings import Finding, Status
from .served_schemas import ServedSchemas

_schema_of = cache(schema_of)


class CrdCheck:
    """`run` asks one cluster. `findings` then takes what the other clusters serve into account."""

    def __init__(self, cluster: Cluster, uses: Sequence[Use], timeout: float) -> None:
        self._cluster = cluster
        self._uses = uses
        self._timeout = timeout
        self._schemas = ServedSchemas(cluster.client, timeout)
        self._mismatches: list[Finding] = []
        self._missing: list[tuple[Use, list[str]]] = []  # each with the versions that are served instead
        self.served: set[Kind] = set()

    def run(self) -> None:
        for use in self._uses:
            try:
                resource = self._cluster.client.resource(use.kind, timeout=self._timeout)
            except NotServed:
                self._missing.append(
                    (use, self._schemas.other_versions(use.kind) if use.is_used_here else [])
                )
            except ApiError as error:
                remedy = "Check the API's own server, and that this account may use discovery."
                self._mismatches.append(Finding("unchecked", "crds", str(error), remedy))
            else:
                self.served.add(use.kind)
                if use.is_used_here or use.is_reachable:
                    self._mismatches += self._compare(use, resource)

    def findings(self, served_anywhere: set[Kind] | None) -> list[Finding]:
        """`served_anywhere` is None unless every cluster of the fleet has been asked."""
        needed, doubtful, unneeded = [], [], []
        for use, versions in self._missing:
            is_nowhere = served_anywhere is not None and use.kind not in served_anywhere
            if use.reconcilers or (use.users and use.has_own_crd and is_nowhere):
                needed.append((use, versions))
            elif use.users:
                doubtful.append((use, versions))
            else:
                unneeded.append(use.kind.kind)
        findings = list(self._mismatches)
        if doubtful:
            message = "Controllers declare kinds that are not served, so a run that uses one here is parked."
            findings.insert(0, self._not_served("warning", message, doubtful))
        if needed:
            findings.insert(
                0, self._not_served("fault", "Controllers need kinds that are not served.", needed)
            )
        if findings or not self._uses:
            return findings
        message = f"Declared kinds that are served and fit: {len(self.served)}."
        message += f" Not served, and declared by no controller here: {', '.join(unneeded)}." * bool(unneeded)
        return [Finding("ok", "crds", message)]

    def _not_served(self, status: Status, message: str, missing: Sequence[tuple[Use, list[str]]]) -> Finding:
        details = tuple(
            f"{use.kind}, for {', '.join(dict.fromkeys(use.reconcilers or use.users))}"
            + (f": only {', '.join(versions)} is served" if versions else "")
            for use, versions in missing
        )
        remedy = self._remedy([use for use, _ in missing])
        if status == "warning":
            remedy += " Nothing is needed for a kind that is optional, or used only in other clusters."
        elif any(use.reconcilers for use, _ in missing):
            remedy += " If a controller is not meant for this cluster, narrow its clusters=."
        return Finding(status, "crds", message, remedy, details)

    def _compare(self, use: Use, resource: ApiResource) -> Iterator[Finding]:
        kind = use.kind
        status: Status = "fault" if use.is_used_here else "warning"
        scope = "Namespaced" if resource.namespaced else "Cluster"
        if any(model.__wireloom_definition__.scope != scope for model in use.models):
            remedy = f'Give its Resource scope="{scope}", or replace the CRD, which deletes its objects.'
            yield Finding(status, "crds", f"{kind} has the scope {scope} here, unlike its model.", remedy)
        if resource.plural != (plural := plural_of(replace(kind, plural=use.plural))):
            message = f"{kind} has the plural {resource.plural} here, and the derived roles name {plural}."
            remedy = f'Declare it with plural="{resource.plural}", and apply the roles again.'
            yield Finding(status, "crds", message, remedy)
        if is_built_in(kind):
            return
        if use.has_status_written and not resource.has_status:
            message = f"{kind} has no status subresource, so patch_status fails."
            if any("status" in model.model_fields for model in use.models):
                yield Finding("fault", "crds", message, self._remedy([use]))
            elif use.reconcilers and not use.models:
                yield Finding(
                    "warning", "crds", message, "If the controller writes a status, add one to the CRD."
                )
        for model in use.models:
            yield from self._compare_fields(use, model, resource)

    def _compare_fields(self, use: Use, model: type[Resource], resource: ApiResource) -> Iterator[Finding]:
        unchecked = f"The fields of {use.kind} cannot be compared with its model"
        try:
            written, stored = _schema_of(model), self._schemas.schema(resource)
        except UsageError as error:
            yield Finding("unchecked", "crds", f"{unchecked}: {error}", "Compare the two by hand.")
            return
        except ApiError:
            stored = None
        if stored is None:
            message = f"{unchecked}: neither its CRD nor its OpenAPI schema can be read."
            yield Finding("unchecked", "crds", message, "Let this account get /openapi/v3/*, or that CRD.")
        elif lost := losses(written, stored):
            # A narrower type only refuses some values, and a kind that is only read loses nothing of ours.
            status: Status = "warning"
            message = f"The CRD of {use.kind} is narrower than its model."
            if use.is_written and any(one.is_certain and not (one.retyped or one.refused) for one in lost):
                status, message = "fault", f"The server would drop fields of the model of {use.kind}."
            elif use.is_written and any(one.refused for one in lost):
                status, message = "fault", f"The server would refuse values of the model of {use.kind}."
            yield Finding(status, "crds", message, self._remedy([use]), tuple(map(str, lost)))

    def _remedy(self, uses: Sequence[Use]) -> str:
        steps = []
        if any(use.has_own_crd for use in uses):
            command = f"wireloom crds APP... --apply --cluster {shlex.quote(self._cluster.name)}"
            admin = "--kubeconfig" if self._cluster.member.is_home else "--from-kubeconfig"
            steps.append(f"Run `{command}` with the roles' settings and an administrator's {admin}.")
            steps.append("If another tool has installed the CRD, upgrade it with that.")
        if theirs := ", ".join(use.kind.kind for use in uses if not use.has_own_crd):
            steps.append(f"Install or upgrade what defines {theirs}.")
        return " ".join(steps)
