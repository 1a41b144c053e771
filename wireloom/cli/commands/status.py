"""`wireloom status` and `wireloom cluster list`: how the installation is doing."""

from dataclasses import asdict
from operator import itemgetter

from ... import output
from ...installation.private_redis import open_store
from ...observability import cluster_rows
from ...observability.blockers import find_blockers, missing_roles, redis_blockers, webhook_blockers
from ...observability.cluster_rows import ClusterRow
from ...observability.situation import Situation
from ...observability.status_rows import cache_rows, process_row, replica_row
from ...reconcile.renaming import advice_in
from ...settings import ClusterFilter, ListingSettings, StoreSettings
from ...store.inspect.reports import Reports


def list_clusters(*, where: StoreSettings, listing: ListingSettings) -> None:
    """List the clusters with their health, and the Secrets that were refused."""
    store = open_store(where)
    rows = Situation(store).clusters
    if listing.output == "json":
        output.print_json(rows)
    elif rows:
        shown = (asdict(row) | {"secret": row.secret or "(home)", "notes": _notes(row)} for row in rows)
        output.print_columns(shown, "name", "ready", "secret", "watcher", "labels", "notes")
    if not rows:  # Otherwise each member's row says it.
        for blocker in redis_blockers(store):
            output.note(blocker.message)
    cluster_rows.note_if_incomplete(store)


def status(*, where: StoreSettings, only: ClusterFilter, listing: ListingSettings) -> None:
    """Show the processes, and the cache of each cluster and kind."""
    store = open_store(where)
    if only.cluster:
        cluster_rows.require_cluster(store, only.cluster)
    situation = Situation(store)
    clusters, alive, names = situation.members, situation.alive, situation.revision_names
    rows = [*(process_row(one, clusters) for one in alive), *map(replica_row, situation.replicas)]
    processes = [row | {"revision": names.get(row["id"])} for row in sorted(rows, key=itemgetter("id"))]
    caches = [row for one in clusters if only.cluster in ("", one.name) for row in cache_rows(store, one)]
    blocked_by = [*find_blockers(store, clusters, alive), *webhook_blockers(situation.replicas)]
    blocked_by = [one for one in blocked_by if not only.cluster or one.cluster in (None, only.cluster)]
    if listing.output == "json":
        output.print_json([*processes, *caches, *blocked_by])
    else:
        output.print_columns(processes, "role", "id", "pid", "slots", "controllers", "clusters", "revision")
        print()
        shown = (row | {"contact": _ago(row["seconds_since_contact"])} for row in caches)
        output.print_columns(shown, "cluster", "cache", "status", "objects", "contact", "restarts", "error")
        for blocker in blocked_by:
            output.note(blocker.message)
    for advice in advice_in(Reports(store.connection).last_failures()):
        output.note(advice)
    for blocker in missing_roles(alive):
        output.note(blocker.message)


def _notes(row: ClusterRow) -> str:
    state = row.error or ("" if row.ready else "syncing")
    return "; ".join(filter(None, (state, "paused" if row.paused else "", *row.warnings)))


def _ago(seconds: float | None) -> str:
    return "" if seconds is None else f"{output.duration(seconds)} ago"
