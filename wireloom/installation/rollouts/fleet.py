"""The clusters as a rollout sees them at one moment."""

from ...store import Store
from ...store.workqueue.dispatch_gates import DispatchGates
from .ledger import Rollout


class Fleet:
    """`usable` are the clusters that answer, and whose keys nothing holds back."""

    def __init__(self, store: Store) -> None:
        self.members = store.registry.members()
        roster, gates = store.locks.exchange(), DispatchGates(store.connection).status()
        ready = {name for name, health in store.registry.health().items() if health.ready}
        answering = (ready & roster.locks.keys()) - roster.tripped
        self.usable = {
            name
            for name, member in self.members.items()
            if name in answering and not (member.paused or gates.leaves_out(name))
        }

    def reached_by(self, rollout: Rollout) -> dict[str, int]:
        """Each with its stage."""
        stages = {
            name: rollout.stages.of(one.labels, is_home=one.is_home) for name, one in self.members.items()
        }
        return {cluster: stage for cluster, stage in stages.items() if stage <= rollout.stage}
