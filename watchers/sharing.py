"""How watchers share out the clusters. Each decides alone, and all reach the same quotas."""

import random
from collections import Counter
from collections.abc import Collection

from ..store.cache.cluster_locks import ClusterLock, Roster


def share(me: str, clusters: Collection[str], roster: Roster) -> tuple[list[str], list[ClusterLock]]:
    """The clusters that this watcher should try to take, and the locks that it should give up."""
    locks = [lock for lock in roster.locks.values() if lock.cluster in clusters]
    held = Counter(lock.watcher for lock in locks)
    # The remainder stays with the watchers that have most, so that few clusters move.
    ranking = sorted(roster.watchers | {me}, key=lambda watcher: (-held[watcher], watcher))
    each, left_over = divmod(len(clusters), len(ranking))
    quota = each + (ranking.index(me) < left_over)

    mine = sorted((lock for lock in locks if lock.watcher == me), key=lambda lock: lock.cluster)
    free = sorted(cluster for cluster in clusters if cluster not in roster.locks)
    random.Random(me).shuffle(free)  # Each watcher has its own order, so two seldom try the same cluster.
    return free[: max(0, quota - len(mine))], mine[quota:]
