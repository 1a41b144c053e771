"""`wireloom queue`: what waits, runs and fails, and trying it again."""

from typing import Annotated, Any

import typer

from ... import output
from ...installation.private_redis import open_store
from ...model.errors import UsageError, WireloomError
from ...model.keys import Key
from ...observability import words
from ...observability.blockers import controllers_without_workers
from ...observability.cluster_rows import require_cluster
from ...observability.key_search import KeyQuery, find_keys
from ...observability.queue_rows import COUNTED, check_filter, controller_rows, passes
from ...observability.situation import Situation
from ...observability.words import next_run_in_words, time_after
from ...settings import KeyFilter, ListingSettings, QueueListSettings, RetrySettings, StoreSettings
from ...store.inspect.queue_scan import ItemReport
from ...store.inspect.reports import Reports
from ...store.membership.purge import purge_controller
from ...store.work_items import WorkItem

_MOST_NOTES = 10


def summary(context: typer.Context, *, where: StoreSettings, listing: ListingSettings) -> None:
    """Count each controller's keys, list them, or retry them.

    A key is waiting for a worker, running, scheduled for later, failing and retried with back-off,
    terminal until its next change, or parked until a cache or a cluster can answer.
    """
    if command := context.invoked_subcommand:
        if any(context.params.values()):  # which the command would never see
            raise UsageError(f"put the flags after the command, as in `wireloom queue {command} --redis URL`")
        return
    situation = Situation(open_store(where))
    rows = controller_rows(situation)
    if listing.output == "json":
        output.print_json(rows)
    elif rows:
        output.print_columns(rows, "controller", "workers", *COUNTED)
    else:
        output.note("No controller is known yet: start `wireloom worker APP`.")
    with_keys = {row["controller"] for row in rows if any(row[state] for state in COUNTED)}
    for blocker in controllers_without_workers(with_keys, situation.alive):
        output.note(blocker.message)
    for blocker in situation.blockers:
        if blocker.reason in ("redis-full", "paused"):
            output.note(blocker.message)
    loops = sorted(situation.loops.items(), key=lambda pair: pair[0])
    for text in words.abridged(
        [f"Hot loop: {item.controller} {item.key}: {words.for_loop(loop)}." for item, loop in loops],
        _MOST_NOTES,
    ):
        output.note(text)


def list_keys(*, where: StoreSettings, options: QueueListSettings) -> None:
    """List keys with their state, last error and next run, failing ones first."""
    situation = Situation(open_store(where))
    check_filter(situation, options)
    found = find_keys(situation, KeyQuery("", options.state or "", options.controller, options.cluster))
    shown = list(map(situation.queue.report, found[: options.limit or None]))
    if options.output == "json":
        output.print_json(map(_row, shown))
    elif shown:
        rows = (
            _row(one) | {"next_run": next_run_in_words(one, situation.blockers_of(one.item))} for one in shown
        )
        output.print_columns(rows, "controller", "key", "state", "failures", "next_run", "error")
    else:
        output.note("No such keys are in the queue.")
    if len(shown) < len(found):
        output.note(f"These are {len(shown)} of {len(found)} keys: --limit 0 lists all.")
    places = {(one.item.controller, one.item.key.cluster) for one in shown}
    in_the_way = [
        blocker.message
        for blocker in situation.blockers
        if blocker.reason == "redis-full" or any(blocker.stops(*place) for place in places)
    ]
    for message in words.abridged(in_the_way, _MOST_NOTES):
        output.note(message)


def retry(
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="As cluster/namespace/name.")] = None,
    *,
    where: StoreSettings,
    options: RetrySettings,
) -> None:
    """Run failing and terminal keys now.

    With both KEY and --controller, that key runs even if it has not failed.
    """
    if not (key or options.controller or options.cluster or options.all):
        raise UsageError("say what to retry: give a KEY, --controller, --cluster or --all")
    wanted = Key.parse(key) if key else None
    store = open_store(where)
    check_filter(Situation(store), options)
    if wanted:
        require_cluster(store, wanted.cluster)
    if wanted and options.controller:
        work_items = [WorkItem(options.controller, wanted)]
    else:
        work_items = [
            item
            for item, last_failure in Reports(store.connection).last_failures().items()
            if passes(item, options) and (item.key == wanted if wanted else last_failure.state != "parked")
        ]
    if wanted and not work_items:
        raise WireloomError(
            f"{wanted} is not failing: see `wireloom queue list`, or add --controller to run it"
        )
    store.queue.wake(work_items, "fresh", cause="retry")
    output.say(f"Queued {len(work_items)} {'key' if len(work_items) == 1 else 'keys'}.")


def forget(
    controller: Annotated[
        str, typer.Argument(metavar="CONTROLLER", help="One that no process has any more.")
    ],
    *,
    where: StoreSettings,
) -> None:
    """Drop the keys, errors and metrics of a controller that has been removed or renamed."""
    store = open_store(where)
    check_filter(Situation(store), KeyFilter(controller=controller, cluster=""))
    if users := [one.id for one in store.heartbeats.alive() if controller in one.controllers]:
        kept = ". With stages, a watcher keeps it for ten minutes after its last worker" * bool(
            store.routing.text()
        )
        raise WireloomError(
            f"{users[0]} still has the controller {controller}: restart it without that APP{kept}"
        )
    purge_controller(store.connection, controller)
    output.say(f"Forgot {controller}.")


def _row(report: ItemReport) -> dict[str, Any]:
    return {
        "controller": report.item.controller,
        "key": str(report.item.key),
        "state": report.state,
        "failures": report.last_failure.failures if report.last_failure else 0,
        "next_run": None if report.due_in is None else time_after(report.due_in),
        "error": report.last_failure.error if report.last_failure else "",
    }
