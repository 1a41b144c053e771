"""`wireloom deletes`: the deletions that are held, and letting them go."""

from collections.abc import Sequence
from typing import Annotated

import typer

from ... import output
from ...installation.private_redis import open_store
from ...model.errors import UsageError, WireloomError
from ...model.keys import Key
from ...observability.blockers import restored_latch_blockers
from ...observability.queue_rows import check_filter, passes
from ...observability.situation import Situation
from ...settings import ApproveSettings, DeletesListSettings, KeyFilter, StoreSettings
from ...store import Store
from ...store.deletions.brakes import Deletion
from ...store.work_items import WorkItem


def list_held(*, where: StoreSettings, options: DeletesListSettings) -> None:
    """List the deletions, clean-ups and withdrawals that are held."""
    store = open_store(where)
    rows = [
        {"controller": item.controller, "key": str(item.key)}
        | {"action": one.action, "kind": one.kind, "object": one.object}
        for item, deletions in _held(store, options).items()
        for one in deletions
    ]
    shown = rows[: options.limit or None]
    if options.output == "json":
        output.print_json(shown)
    elif shown:
        output.print_columns(shown, "controller", "key", "action", "kind", "object")
    else:
        output.note("No such deletions are held.")
    if len(shown) < len(rows):
        output.note(f"These are {len(shown)} of {len(rows)} deletions: --limit 0 lists all.")
    for blocker in restored_latch_blockers(store):
        output.note(blocker.message)


def approve(
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="As cluster/namespace/name.")] = None,
    *,
    where: StoreSettings,
    options: ApproveSettings,
) -> None:
    """Let go what is held now. Later deletions are not covered.

    The KEY of a fan-out's home object approves its withdrawal or clean-up in every cluster.
    """
    if not (key or options.controller or options.cluster or options.all):
        raise UsageError("say what to approve: give a KEY, --controller, --cluster or --all")
    if options.all and (key or options.controller or options.cluster):
        raise UsageError("--all approves everything, so give it alone")
    wanted, store = Key.parse(key) if key else None, open_store(where)
    held = {
        item: deletions
        for item, deletions in _held(store, options).items()
        if not wanted or _is_about(wanted, item, deletions)
    }
    if wanted and not held:
        raise WireloomError(f"{wanted} has no deletion that is held: see `wireloom deletes list`")
    store.deletions.approve(held)
    count = sum(map(len, held.values()))
    output.say(f"Approved {count} {'deletion' if count == 1 else 'deletions'}.")
    for controller in sorted(store.latches.restored()) if not (held or options.cluster) else ():
        if options.controller in ("", controller):
            store.latches.trust_list(controller)
            output.say(f"Released the brake of {controller}.")


def _held(store: Store, only: KeyFilter) -> dict[WorkItem, list[Deletion]]:
    check_filter(Situation(store), only)
    return {item: deletions for item, deletions in store.deletions.held().items() if passes(item, only)}


def _is_about(key: Key, item: WorkItem, deletions: Sequence[Deletion]) -> bool:
    return item.key == key or any(one.action != "delete" and one.object == str(key) for one in deletions)
