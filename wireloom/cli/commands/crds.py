"""`wireloom crds`."""

from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from ... import output
from ...model.errors import UsageError, WireloomError
from ...model.objects import Object
from ...settings import ClusterFilter, Flag, FleetSettings, Group, HomeSettings, Settings
from ..flags import Apps


class ApplySettings(Group):
    apply: bool = Field(default=False, description="Install or upgrade the CRDs at home and in every member.")
    dry_run: bool = Field(default=False, description="Say what --apply would do, and change nothing.")
    take_ownership: bool = Field(default=False, description="Also upgrade a CRD that another tool manages.")
    allow_removals: bool = Field(
        default=False, description="Also upgrade a CRD that would lose or retype a field, or lose a version."
    )
    from_kubeconfig: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        description="An administrator's kubeconfig, whose contexts are matched to members by name or server. "
        "Default: their stored credentials.",
    )
    from_context: str | None = Field(
        default=None, description="The context for --cluster, in that file or in the home kubeconfig."
    )


def crds(
    apps: Apps, *, options: ApplySettings, only: ClusterFilter, home: HomeSettings, fleet: FleetSettings
) -> None:
    """Print the CRDs of the Resources that the APPs declare, or apply them across the fleet.

    Printing needs no cluster. Resources of Kubernetes' own groups, and those with crd=False, are left out.

    --apply waits until they are established. It refuses a CRD that another tool manages, and a change
    by which objects could lose data.
    """
    from ...manifests.crds import crds_of

    if not apps:
        raise UsageError("give an APP, as in `wireloom crds operator.py`")
    if not (found := crds_of(apps)):
        output.note("No Resource of these APPs needs a CRD. A plain Kind has no model to make one from.")
    elif options.apply:
        _apply(found, options, only.cluster, Settings.model_construct(**dict(home), **dict(fleet)))
    else:
        if given := [name for name, value in (*options, *only) if value]:  # Variables may have set them.
            output.note(f"--{given[0].replace('_', '-')} has no effect without --apply.")
        output.print_manifests(found)


def _apply(found: list[Object], options: ApplySettings, cluster: str, settings: Settings) -> None:
    from ...installation.crds.admin_contexts import AdminContexts
    from ...installation.crds.fleet_wide import apply_crds
    from ...installation.crds.installer import FAILED, Policy

    if options.from_context and cluster in ("", settings.cluster_name):
        raise UsageError("--from-context is for one member: name it with --cluster. At home, use --context")
    source = options.from_kubeconfig or (settings.kubeconfig if options.from_context else None)
    policy = Policy(options.dry_run, options.take_ownership, options.allow_removals)
    results = apply_crds(found, settings, policy, AdminContexts(source, options.from_context), only=cluster)
    output.print_columns(map(asdict, results), "cluster", "crd", "result", "note")
    if options.dry_run:
        output.note("This was a dry run, so nothing has changed.")
    if failed := dict.fromkeys(one.cluster for one in results if one.result == FAILED):
        raise WireloomError(f"not every CRD can be applied in {', '.join(failed)}")
