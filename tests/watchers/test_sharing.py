from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from support.properties import seeded
from wireloom.watchers.sharing import share

from wireloom.store.cache.cluster_locks import ClusterLock, Roster


@seeded(100)
@given(st.integers(1, 5), st.lists(st.none() | st.integers(0, 4), max_size=30))
def test_from_any_start_watchers_reach_even_shares_and_then_move_nothing(count, holders):
    watchers = frozenset(f"w{number}" for number in range(count))
    clusters = [f"c{number}" for number in range(len(holders))]
    leases = {
        c: ClusterLock(c, f"w{h}#0") for c, h in zip(clusters, holders, strict=True) if f"w{h}" in watchers
    }

    def round_moves_something():
        moved = False
        for me in sorted(watchers):
            take, give = share(me, clusters, Roster(watchers, dict(leases), frozenset(), ""))
            leases.update({cluster: ClusterLock(cluster, f"{me}#1") for cluster in take})
            for lease in give:
                del leases[lease.cluster]
            moved |= bool(take or give)
        return moved

    assert not all(round_moves_something() for _ in range(4))
    held = Counter(dict.fromkeys(watchers, 0))
    held.update(lease.watcher for lease in leases.values())
    assert set(leases) == set(clusters)
    assert max(held.values()) - min(held.values()) <= 1
