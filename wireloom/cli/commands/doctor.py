"""`wireloom doctor`."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import Field
from rich.cells import cell_len

from ... import output
from ...settings import ClusterFilter, Flag, Group, ListingSettings, RbacSettings, Settings
from ..flags import Apps

if TYPE_CHECKING:
    from ...doctor.findings import Finding

_DETAILS_SHOWN = 12


class DoctorSettings(Group):
    cluster_timeout: Annotated[float, Flag("SECONDS")] = Field(
        default=10, gt=0, le=600, description="Seconds that a cluster has to answer each request."
    )


def doctor(
    apps: Apps,
    *,
    settings: Settings,
    account: RbacSettings,
    only: ClusterFilter,
    options: DoctorSettings,
    listing: ListingSettings,
) -> None:
    """Say whether an installation will work, before or after it starts.

    It checks Redis, the processes, and each cluster's reach, credentials, permissions and CRDs. Give it the
    APPs and the settings that the roles have. It writes nothing, and exits with status 1 on a fault.
    """
    from ...doctor.examination import examine

    findings = examine(
        apps, settings, account=account.service_account, only=only.cluster, timeout=options.cluster_timeout
    )
    if listing.output == "json":
        output.print_json(findings)
    else:
        _print(findings)
    if any(one.status == "fault" for one in findings):
        raise typer.Exit(1)


def _print(findings: Sequence["Finding"]) -> None:
    subjects = [f"{one.cluster}: {one.check}" if one.cluster else one.check for one in findings]
    width = max(map(cell_len, subjects))
    for one, subject in zip(findings, subjects, strict=True):
        head = f"{one.status.upper() if one.status == 'fault' else one.status:9}  {subject:{width}}  "
        lines = [f"- {detail}" for detail in one.details[:_DETAILS_SHOWN]]
        if (rest := len(one.details) - _DETAILS_SHOWN) > 0:
            lines.append(f"- and {rest} more, which -o json lists")
        output.say(head + one.message)
        for line in [*lines, *([f"Remedy: {one.remedy}"] if one.remedy else [])]:
            output.say(" " * len(head) + line)
    counts = Counter(one.status for one in findings)
    print()
    output.say(f"Faults: {counts['fault']}. Warnings: {counts['warning']}. Unchecked: {counts['unchecked']}.")
