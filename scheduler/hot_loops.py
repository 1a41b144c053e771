"""Slowing hot loops to about a run a second each. Finding them can take a while, so it has a thread."""

import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import structlog

from ..store import Store
from ..store.errors import StoreUnavailable
from ..store.inspect.run_history import RunHistory
from ..store.work_items import WorkItem

_INTERVAL = 0.25
_IDLE_FACTOR = 10  # The thread shares the GIL with dispatching, so it works for a tenth of the time at most.
_LONGEST_REST = 5  # seconds. After 10 with no run, a key's trail expires and its loop is no longer known.

log = structlog.get_logger()


@contextmanager
def slowing_hot_loops(store: Store) -> Iterator[None]:
    stopping = threading.Event()

    def keep_slowing() -> None:
        pause, known = _INTERVAL, frozenset[WorkItem]()
        while not stopping.wait(pause):
            began = time.thread_time()
            with suppress(StoreUnavailable):  # The scheduler's main loop reports an outage.
                known = frozenset(slow_hot_loops(store, known))
            pause = min(_LONGEST_REST, max(_INTERVAL, _IDLE_FACTOR * (time.thread_time() - began)))

    threading.Thread(target=keep_slowing, name="hot loops", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def slow_hot_loops(store: Store, known: Collection[WorkItem] = ()) -> Collection[WorkItem]:
    """Each key rests a second for every key that its loop drives. Returns the loops' keys, and logs new ones.

    A run's history keeps only the first change that woke it, so a key in a loop can seem just to follow it.
    Followers are therefore slowed too, or their writes would pass for real edits and wake the rest.
    """
    loops = RunHistory(store.connection).loops()
    # The largest group comes last, so a key that several loops drive gets the longest of their rests.
    groups = sorted({loop.drives for loop in loops.values()}, key=len)
    store.pacing.slow({item: min(_LONGEST_REST, len(group)) for group in groups for item in group})
    if new := [item for item in loops if item not in known]:
        log.warning(
            "slowing a hot loop: see `wireloom why`",
            controller=new[0].controller,
            key=str(new[0].key),
            keys=len(new),
        )
    return loops
