"""`wireloom rollout`: see where a new revision stands, move it on, or take it back."""

import time
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ... import output
from ...installation.private_redis import open_store
from ...model.errors import UsageError, WireloomError
from ...observability.rollout_wait import NO_STAGES, wait_for_rollout
from ...observability.situation import Situation
from ...settings import FleetSettings, HomeSettings, PromoteSettings, RolloutStatusSettings, StoreSettings
from ...store import Store
from .pause import store_if_known

if TYPE_CHECKING:
    from ...installation.rollouts.commands import Command

Revision = Annotated[
    str,
    typer.Argument(metavar="[REVISION]", help="Its name, as `rollout status` shows it.", show_default=False),
]

_NOTED = "rollout-unmanaged", "empty-stage", "no-revision", "unused-revision", "unstaged-worker"  # blockers
_POLL_INTERVAL = 0.25
_TIME_TO_TAKE_EFFECT = 10.0


def status(revision: Revision = "", *, options: RolloutStatusSettings, where: StoreSettings) -> None:
    """Show the rollouts of revisions, and of fan-out objects' edits.

    --wait fails as soon as a revision's rollout is halted or aborted. With a REVISION, it first waits for
    that one's workers to appear.
    """
    if options.wait:
        _refuse_key(revision)
    store = open_store(where)
    try:
        if options.wait:
            wait_for_rollout(store, revision, options.wait_timeout)
    finally:
        _show(situation := Situation(store), revision, as_json=options.output == "json")
    known = {*situation.revision_names.values(), *(one.name for one in situation.rollouts.rows)}
    if not options.wait and revision not in ("", *known):
        raise WireloomError(
            f"no revision is named {revision}: there are {', '.join(sorted(known)) or 'none'}"
        )


def _refuse_key(revision: str) -> None:
    if "/" in revision:
        raise UsageError(
            "that is a key, and this is for revisions: wait for an edit with "
            "`kubectl wait --for=condition=Ready`, and promote it as `wireloom rollout status` shows"
        )


def _show(situation: Situation, revision: str, *, as_json: bool) -> None:
    rollouts = situation.rollouts
    rows = [one for one in rollouts.rows if revision in ("", one.name)]
    if as_json:
        output.print_json(rows)
    elif rows:
        shown = (asdict(one) | {"stage": f"{one.stage}/{one.stages}"} for one in rows)
        output.print_columns(shown, "type", "name", "state", "stage", "message")
    if not rollouts.routes:
        output.note(f"There are no rollouts: {NO_STAGES}.")
    elif rollouts.report and rollouts.report.stable:
        output.note(f"Stable: revision {', '.join(rollouts.report.stable)}.")
    for blocker in situation.blockers:
        if blocker.reason in _NOTED:
            output.note(blocker.message)


def promote(
    revision: Revision = "",
    *,
    options: PromoteSettings,
    where: StoreSettings,
    home: HomeSettings,
    fleet: FleetSettings,
) -> None:
    """Let a revision go on to its next stage, whatever its health.

    What is wrong in the stages behind it then halts it no more.
    """
    from ...installation.rollouts import commands

    _refuse_key(revision)
    _carry_out(
        partial(commands.promote, name=revision, fully=options.all), store_if_known(where), where, home, fleet
    )


def abort(revision: Revision = "", *, where: StoreSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """Give every cluster back to the old revision, and reconcile them.

    This also takes back a rollout that is done, while the old revision still has workers. Under the Helm
    chart, use `helm rollback` for that.
    """
    from ...installation.rollouts import commands

    store = store_if_known(where)
    alive = store.heartbeats.alive() if store and not _wanted_by_chart(store) else ()
    workers = [one for one in alive if one.role == "worker"]

    def has_workers(controller: str, revision: str) -> bool:
        return any(one.runs(controller, revision) for one in workers)

    _carry_out(partial(commands.abort, name=revision, has_workers=has_workers), store, where, home, fleet)


def retry(revision: Revision = "", *, where: StoreSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """Judge a halted revision's stage anew, or begin again with one that was aborted or replaced."""
    from ...installation.rollouts import commands

    store = store_if_known(where)
    if revision and (wanted := store and _wanted_by_chart(store)) and wanted != revision:
        raise WireloomError(
            f"the chart has deployed revision {wanted}: go back to another with `helm rollback`"
        )
    _carry_out(partial(commands.retry, name=revision), store, where, home, fleet)


def _wanted_by_chart(store: Store) -> str:
    """The chart's other revisions are about to lose their workers."""
    return report.wanted if (report := store.rollout_reports.read()) else ""


def _carry_out(
    command: "Command", store: Store | None, where: StoreSettings, home: HomeSettings, fleet: FleetSettings
) -> None:
    """It returns once the command has taken effect, so that a `status --wait` after it sees the result."""
    from ...installation.home import home_of
    from ...installation.rollouts import commands
    from ...installation.rollouts.ledger import LedgerLease

    with home_of(store, home, fleet) as (client, fleet):
        serial, answer = commands.carry_out(LedgerLease(client, fleet, where.installation), command)
    output.say(answer)
    deadline = time.monotonic() + _TIME_TO_TAKE_EFFECT
    while store and not ((report := store.rollout_reports.read()) and report.serial >= serial):
        if time.monotonic() > deadline:
            raise WireloomError(
                "that is recorded, and takes effect once a watcher has read it: is one running?"
            )
        time.sleep(_POLL_INTERVAL)
    for blocker in Situation(store).blockers if store else ():
        if blocker.reason == "no-revision":
            output.note(blocker.message)
