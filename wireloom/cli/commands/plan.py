"""`wireloom plan`: what reconciling would write."""

import importlib
from collections import Counter

import typer

from ... import logs, output
from ...inprocess.diffs import Plan
from ...model.errors import UsageError
from ...settings import FleetSettings, HomeSettings, InstallationSettings, PlanSettings, Settings
from ..flags import Apps


def plan(
    apps: Apps, *, options: PlanSettings, who: InstallationSettings, home: HomeSettings, fleet: FleetSettings
) -> None:
    """Show as a diff what reconciling every key once would write, and write nothing.

    Secrets are masked. The exit status is 1 if a key would fail, or a cluster cannot be read.
    """
    from ...local import RedisServer

    if not apps:
        raise UsageError("name the APP to plan, as in `wireloom plan operator.py`")
    logs.configure("error", "auto", role="plan")  # The plan itself reports failing keys.
    planning = importlib.import_module("wireloom.inprocess.plan")  # By name: it imports the roles.
    with RedisServer() as private:
        settings = Settings.model_construct(**dict(who), **dict(home), **dict(fleet), redis=private.url)
        found: Plan = planning.make_plan(settings, apps, options)
    _print(found)
    if found.gaps or any(failure.state != "parked" for failure in found.last_failures.values()):
        raise typer.Exit(1)


def _print(found: Plan) -> None:
    for change in found.changes:
        for line in change.diff:
            output.say(line)
        output.say("")
    for item, failure in found.last_failures.items():
        verb = "park" if failure.state == "parked" else "fail"
        output.say(f"Would {verb}: {item.controller} {item.key}: {failure.error}")
    for gap in found.gaps:
        output.say(f"Not planned: {gap}")
    output.say(_summary(found))


def _summary(found: Plan) -> str:
    actions = Counter(change.action for change in found.changes)
    parked = sum(failure.state == "parked" for failure in found.last_failures.values())
    writes = [f"{actions[one]} to {one}" for one in ("create", "change", "delete") if actions[one]]
    failures = {"fail": len(found.last_failures) - parked, "park": parked}
    parts = [*(writes or ["no changes"]), *(f"{n} would {verb}" for verb, n in failures.items() if n)]
    return f"Plan for {found.keys} key{'' if found.keys == 1 else 's'}: {', '.join(parts)}."
