"""What `wireloom rollout promote`, `abort` and `retry` make of the ledger.

Each takes the name of a revision, which may be empty if only one can be meant. It returns the new ledger, and
what to tell the user.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeAlias

from ...model.errors import UsageError, WireloomError
from . import transitions
from .ledger import Ledger, LedgerLease

Command: TypeAlias = Callable[[Ledger], tuple[Ledger, str]]


def carry_out(lease: LedgerLease, command: Command) -> tuple[int, str]:
    """Returns the command's serial number, by which a report shows that it has taken effect."""
    answers = []

    def edit(ledger: Ledger) -> Ledger:
        if not ledger.stable:
            raise WireloomError(
                f"the Lease {lease.namespace}/{lease.name} records no revision: give the roles a "
                "--rollout-stage, or check --kubeconfig, --installation and --lease-namespace"
            )
        changed, answer = command(ledger)
        answers.append(answer)
        return replace(changed, serial=ledger.serial + 1)

    return lease.revise(edit).serial, answers[-1]


def promote(ledger: Ledger, *, name: str, fully: bool) -> tuple[Ledger, str]:
    name = _chosen(name, ledger.under_way, "is being rolled out")
    ledger = transitions.finish(ledger, name) if fully else transitions.promote(ledger, name)
    if (rollout := ledger.rollouts[name]).is_under_way:
        return ledger, f"Revision {name} goes on to {rollout.stages.title(rollout.stage)}."
    return ledger, f"Revision {name} has every cluster."


def abort(ledger: Ledger, *, name: str, has_workers: Callable[[str, str], bool]) -> tuple[Ledger, str]:
    """A rollout that is done can be taken back for as long as the old revision has workers."""
    undoable = [
        one
        for one, rollout in ledger.rollouts.items()
        if rollout.state == "done" and all(has_workers(*old) for old in rollout.previous.items() if old[1])
    ]
    choices = [*ledger.under_way, *undoable] if name else ledger.under_way or undoable
    name = _chosen(name, choices, "is being rolled out, or has the workers of an old one to go back to")
    reason = "; ".join(filter(None, ["`wireloom rollout abort` has ended it", ledger.rollouts[name].reason]))
    return transitions.abort(
        ledger, name, reason
    ), f"Revision {name} is aborted, and the old one has its clusters."


def retry(ledger: Ledger, *, name: str) -> tuple[Ledger, str]:
    """One that a later rollout has replaced must be named, since that is a roll-back."""
    stopped = [one for one, rollout in ledger.rollouts.items() if rollout.state in ("halted", "aborted")]
    replaced = [release.name for release in ledger.known.values() if not ledger.uses(release)]
    name = _chosen(name, [*stopped, *replaced] if name else stopped, "is halted, aborted or replaced")
    if name in ledger.under_way:
        return transitions.resume(ledger, name, time.time()), f"The keys of revision {name} run again."
    return transitions.readmit(ledger, name), f"Revision {name} begins again at the first stage."


def _chosen(name: str, choices: Collection[str], condition: str) -> str:
    listed = ", ".join(sorted(set(choices)))
    if name and name not in choices:
        raise WireloomError(
            f"no revision named {name} {condition}" + (f": there is {listed}" if listed else "")
        )
    if not choices:
        raise WireloomError(f"no revision {condition}: see `wireloom rollout status`")
    if not name and len(choices) > 1:
        raise UsageError(f"name one of the revisions {listed}")
    return name or next(iter(choices))
