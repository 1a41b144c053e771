"""The ledger in words."""

import math
from collections.abc import Mapping, Sequence

from ...store.rollouts.reports import Progress, Report
from .census import Census, Deployed
from .ledger import Ledger, Rollout


def report_of(
    ledger: Ledger, census: Census, deployed: Deployed, remarks: Mapping[str, str], *, at: float
) -> Report:
    """`remarks` say how the stage of each rollout stands that is progressing."""
    stable = {release.name for release in ledger.known.values() if ledger.is_stable(release)}
    unused = {release.name for release, _ in census.arrivals if not ledger.uses(release)}
    rollouts = {
        name: Progress(
            state=rollout.state,
            stage=rollout.stage + 1,
            stages=rollout.stages.last + 1,
            message=_message(name, rollout, remarks.get(name, rollout.reason)),
            controllers=tuple(sorted(rollout.revisions)),
        )
        for name, rollout in ledger.rollouts.items()
    }
    return Report(
        at=at,
        serial=ledger.serial,
        rollouts=rollouts,
        stable=tuple(sorted(stable)),
        unused=tuple(sorted(unused)),
        wanted=deployed.wanted,
    )


def baking(seconds: float, untested: Sequence[str]) -> str:
    gap = f". No key of {', '.join(untested)} has succeeded in it" if untested else ""
    return f"it is healthy, and must stay so for {math.ceil(seconds)} s more{gap}"


def _message(name: str, rollout: Rollout, remark: str) -> str:
    stage = rollout.stages.title(rollout.stage)
    match rollout.state:
        case "done":
            return f"Revision {name} has reached every cluster."
        case "aborted":
            return f"The rollout of revision {name} was aborted at {stage}: {remark}."
        case "halted":
            return (
                f"The rollout of revision {name} is halted at {stage}: {remark}. "
                "Deploy a mended revision, or run `wireloom rollout abort`, `retry` or `promote`."
            )
    return f"Revision {name} is at {stage}: {remark}."
