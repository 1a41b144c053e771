"""How the ledger changes. These are pure functions."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...model.stages import Stages
from .census import Arrival, Census, Deployed
from .ledger import Ledger, Release, Rollout


def admit_all(ledger: Ledger, census: Census, deployed: Deployed, now: float) -> Ledger:
    """Begin a rollout for each release that is new, and again if its stages change, unless it is halted."""
    if not ledger.stable and not (ledger := _first(ledger, census, deployed, now)).stable:
        return ledger
    ledger = _follow_chart(ledger, deployed)
    for arrival in census.arrivals:
        if arrival.release.id not in ledger.known and deployed.wanted in ("", arrival.release.name):
            stages = census.stages_for(arrival.release.revisions) or Stages()
            # The chart's workers run all the APPs, so a controller that they lack has been dropped.
            lacking = ledger.stable.keys() - arrival.release.revisions.keys()
            ended = lacking if deployed.wanted else ledger.stable.keys() & arrival.profile.previous_names
            ledger = _knowing(ledger, arrival.release)
            if not ended and _is_part_of_first(ledger, arrival):
                ledger = _pinning(ledger, arrival.release.revisions)
            ledger = _admit(ledger, arrival.release, ended, stages, now)
    for name, rollout in ledger.under_way.items():
        is_served = rollout.state == "progressing" and not census.unserved(rollout.revisions)
        if is_served and (asked := census.stages_for(rollout.revisions)):
            if asked.selectors != rollout.stages.selectors:
                rollout = replace(rollout, began=now, stage=0, judged_from=0)
            ledger = ledger.with_rollout(name, replace(rollout, stages=asked))
    return ledger


def _first(ledger: Ledger, census: Census, deployed: Deployed, now: float) -> Ledger:
    """The release that has run longest is stable. Under the chart it must be one whose workers are kept."""
    if census.has_unstaged_workers:
        return ledger
    first = ledger
    for release, _ in census.arrivals:
        first = _knowing(first, release)
        if not deployed.wanted or release.name in {deployed.wanted, *deployed.superseded}:
            return replace(first, stable=release.revisions, since=now)
    return ledger


def _is_part_of_first(ledger: Ledger, arrival: Arrival) -> bool:
    """Workers with other APPs may start along with the first. Later, such an APP may be a renamed one."""
    taken = {*ledger.stable, *(name for rollout in ledger.rollouts.values() for name in rollout.revisions)}
    return arrival.profile.started <= ledger.since and taken.isdisjoint(arrival.release.revisions)


def _follow_chart(ledger: Ledger, deployed: Deployed) -> Ledger:
    """Only the wanted release has a rollout. One that is wanted again begins anew, unless aborted since."""
    if not deployed.wanted:
        return ledger
    ledger = replace(ledger, rollouts=_without(ledger.rollouts, ledger.rollouts.keys() - {deployed.wanted}))
    latest = ledger.rollouts.get(deployed.wanted)
    named = ledger.named(deployed.wanted)  # If there are several, they must not take turns at being new.
    if (latest and latest.state != "done") or any(map(ledger.uses, named.values())):
        return ledger
    return forget(ledger, named)


def retirable(ledger: Ledger, deployed: Deployed) -> frozenset[str]:
    """The superseded revisions that get no keys. Until one is known to be stable, any might be."""
    stable = ledger.stable.items()
    serving = {one.name for one in ledger.known.values() if not stable.isdisjoint(one.revisions.items())}
    return deployed.superseded - serving - ledger.under_way.keys() if stable else frozenset()


def _admit(ledger: Ledger, release: Release, ended: Collection[str], stages: Stages, now: float) -> Ledger:
    """`ended` are the stable controllers that the release has renamed or dropped."""
    changed = {name: one for name, one in release.revisions.items() if ledger.stable.get(name) != one}
    touched = {
        name: rollout
        for name, rollout in ledger.rollouts.items()
        if name == release.name or rollout.revisions.keys() & release.revisions.keys()
    }
    if not changed:
        return ledger
    revisions, excused = changed | dict.fromkeys(ended, ""), set[str]()
    for rollout in (one for one in touched.values() if one.state != "done"):
        excused.update(rollout.excused)
        # Workers with different APPs can be parts of one release.
        if rollout.is_under_way and _agrees(release, rollout):
            if revisions.items() <= rollout.revisions.items():
                return ledger
            revisions |= rollout.revisions
    rollout = Rollout(
        revisions=revisions,
        previous={name: ledger.stable.get(name, "") for name in revisions},
        stages=stages,
        began=now,
        excused=tuple(sorted(excused)),
    )
    return replace(ledger, rollouts=_without(ledger.rollouts, touched) | {release.name: rollout})


def _agrees(release: Release, rollout: Rollout) -> bool:
    return all(release.revisions.get(name, one) == one for name, one in rollout.revisions.items())


def advance(ledger: Ledger, name: str) -> Ledger:
    """Its stage has passed."""
    rollout = ledger.rollouts[name]
    if rollout.stage < rollout.stages.last:
        return ledger.with_rollout(name, replace(rollout, stage=rollout.stage + 1))
    return finish(ledger, name)


def promote(ledger: Ledger, name: str) -> Ledger:
    rollout = ledger.rollouts[name]
    overruled = replace(rollout, state="progressing", reason="", judged_from=rollout.stage + 1)
    return advance(ledger.with_rollout(name, overruled), name)


def finish(ledger: Ledger, name: str) -> Ledger:
    rollout = ledger.rollouts[name]
    done = replace(rollout, state="done", stage=rollout.stages.last, reason="", excused=())
    return _pinning(ledger, rollout.revisions).with_rollout(name, done)


def halt(ledger: Ledger, name: str, reason: str) -> Ledger:
    return ledger.with_rollout(name, replace(ledger.rollouts[name], state="halted", reason=reason))


def abort(ledger: Ledger, name: str, reason: str) -> Ledger:
    """It also undoes a rollout that is done."""
    rollout = ledger.rollouts[name]
    aborted = replace(rollout, state="aborted", reason=reason)
    return _pinning(ledger, rollout.previous).with_rollout(name, aborted)


def resume(ledger: Ledger, name: str, now: float) -> Ledger:
    """A halted rollout's keys run again, and are judged anew."""
    return ledger.with_rollout(
        name, replace(ledger.rollouts[name], state="progressing", reason="", began=now)
    )


def readmit(ledger: Ledger, name: str) -> Ledger:
    """The workers of that name count as new, whenever there are any."""
    ledger = forget(ledger, ledger.named(name))
    return replace(ledger, rollouts=_without(ledger.rollouts, [name]))


def forget(ledger: Ledger, releases: Collection[str]) -> Ledger:
    return replace(ledger, known={id: one for id, one in ledger.known.items() if id not in releases})


def _knowing(ledger: Ledger, release: Release) -> Ledger:
    return replace(ledger, known={**ledger.known, release.id: release})


def _pinning(ledger: Ledger, revisions: Mapping[str, str]) -> Ledger:
    return replace(ledger, stable={name: one for name, one in {**ledger.stable, **revisions}.items() if one})


def _without(rollouts: Mapping[str, Rollout], names: Collection[str]) -> dict[str, Rollout]:
    return {name: rollout for name, rollout in rollouts.items() if name not in names}
