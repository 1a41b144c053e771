"""A `Situation`, of which Flower makes one for each request, on several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from wireloom.observability.situation import Situation


def test_each_reads_once_and_waits_for_no_other():
    both_are_reading, reads = threading.Barrier(2, timeout=30), []

    def alive():
        reads.append(both_are_reading.wait())
        return []

    situations = [Situation(SimpleNamespace(heartbeats=SimpleNamespace(alive=alive))) for _ in range(2)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(lambda one: one.alive + one.alive, situations)) == [[], []]
    assert len(reads) == 2
