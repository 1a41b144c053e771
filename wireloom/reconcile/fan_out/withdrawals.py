"""The brake on withdrawing a fan-out object from more than one cluster, and over a tenth of its clusters."""

from collections.abc import Mapping
from dataclasses import replace

from ...store.deletions.brakes import Brake, Withdrawal, withdrawal_brake
from ...store.work_items import WorkItem
from ...store.workqueue.placements import Placement, Progress
from ..run import Run

_STAYING_FOR_EACH = 9  # So many clusters must stay for each that leaves.


def announce(run: Run, wanted: Mapping[str, Placement], earlier: Mapping[str, Progress]) -> None:
    """A coordinator calls this before it places, so that the first key to withdraw knows of the others."""
    assert run.controller.fan_out
    store, coordinator = run.runtime.store.deletions, str(run.assignment.item)
    placed = {cluster: placement for cluster in wanted if (placement := earlier[cluster].placement)}
    leaving = {cluster: one.since for cluster, one in wanted.items() if one.action == "withdraw"}
    store.drop(
        WorkItem(run.controller.fan_out.controller, replace(run.key, cluster=cluster))
        for cluster, one in placed.items()
        if one.action == "withdraw" and cluster not in leaving
    )
    if not leaving:
        return
    # Clusters that the same edit selects must not make the withdrawal look small, now or in a later run.
    limit = max(1, len(placed.keys() - leaving.keys()) // _STAYING_FOR_EACH)
    if (known := store.withdrawal(coordinator)).leaving.items() & leaving.items():
        limit = min(limit, known.limit)
    store.note_withdrawal(coordinator, Withdrawal(leaving, limit))


def admit(run: Run, placement: Placement) -> None:
    """A delivery key calls this before it withdraws anything. It parks the key if that is held."""
    gate = run.deletions
    assert gate.clean_up
    if run.read_only or not run.runtime.brakes_withdrawals:
        return
    withdrawal = run.runtime.store.deletions.withdrawal(placement.coordinator)
    clusters = sorted({run.key.cluster, *withdrawal.leaving})[: withdrawal.limit + 1]
    brake = Brake(
        name=withdrawal_brake(run.controller.name),
        group=placement.uid,
        limit=withdrawal.limit,
        together=[f"{placement.uid}/{cluster}" for cluster in clusters],
    )
    gate.admit(brake, replace(gate.clean_up, action="withdraw"))
    gate.park_if_held()
