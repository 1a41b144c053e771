"""All that an installation keeps in Redis, and every call to Redis.

Watchers fill the `cache/`, which wakes keys into the `workqueue/`. Workers read the caches through
`reads.py`, which tracks each read so that a later change wakes the reader. Each step that must be atomic is
one script in `lua/`, so a process may die at any moment. All of the data can be rebuilt from the clusters.
"""

from .broker.offers import Offers
from .cache.caches import Caches
from .cache.cluster_locks import ClusterLocks
from .cache.published_needs import PublishedNeeds
from .cache.unmapped_changes import UnmappedChanges
from .deletions.brakes import Deletions
from .deletions.latches import Latches
from .membership.heartbeats import Heartbeats
from .membership.registry import Registry
from .membership.webhook_replicas import WebhookReplicas
from .reads import Reader
from .redis.connection import Connection
from .rollouts.reports import RolloutReports
from .rollouts.routes import Routing
from .rollouts.trials import Trials
from .workqueue.pacing import Pacing
from .workqueue.placements import Placements
from .workqueue.queue import WorkQueue
from .workqueue.rate_limits import RateLimits
from .workqueue.renewals import Renewals
from .workqueue.tickets import Tickets


class Store:
    """One installation's state. Nothing connects until it is first used."""

    def __init__(
        self, url: str, installation: str, *, broker: str = "", onlooker: bool = False, timeout: float = 0
    ) -> None:
        self.connection = Connection(url, installation, broker=broker, onlooker=onlooker, timeout=timeout)
        self.rate_limits = RateLimits(self.connection)
        self.caches = Caches(self.connection)
        self.cache_needs = PublishedNeeds(self.connection)
        self.unmapped = UnmappedChanges(self.connection)
        self.deletions = Deletions(self.connection)
        self.latches = Latches(self.connection)
        self.locks = ClusterLocks(self.connection)
        self.heartbeats = Heartbeats(self.connection)
        self.offers = Offers(self.connection)
        self.pacing = Pacing(self.connection)
        self.placements = Placements(self.connection)
        self.queue = WorkQueue(self.connection)
        self.registry = Registry(self.connection)
        self.renewals = Renewals(self.connection)
        self.rollout_reports = RolloutReports(self.connection)
        self.routing = Routing(self.connection)
        self.tickets = Tickets(self.connection)
        self.trials = Trials(self.connection)
        self.webhook_replicas = WebhookReplicas(self.connection)

    def reader(self) -> Reader:
        """For reads that wake nobody."""
        return Reader(self.connection)
