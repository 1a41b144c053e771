"""The pages of a real `wireloom flower` for a large fleet, and how long they keep Redis from others."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import urllib3

from wireloom.local import Process, wait_until
from wireloom.store import Store
from wireloom.store.work_items import LastFailure, WorkItem
from wireloom.store.workqueue.tickets import Outcome

from ..figures import Figures, Sample, alternate
from ..loads.gauges import LongestCall
from .staged_fleet import KEYS_IN_CLUSTER, StagedFleet, staged_fleet

_STATES = {"At rest": "scheduled", "All waiting": "waiting", "All failing": "failing"}
_FIRST_SCREEN = "The first screen (ms)"
_SEARCHES = _ONE_KEY, _EVERY_KEY = "A search for one key (ms)", "A search that finds every key (ms)"
_BLOCKS = _COMMAND, _PING = "Redis's longest command (ms)", "The slowest PING meanwhile (ms)"
_LOGIN = "benchmark:benchmark"
_LOADS = 3  # of each page in a run
_PING_PAUSE = 0.002
_HOUR = 3600  # No timer is due during a run.


class _Page(NamedTuple):
    address: str
    shows: Sequence[str]  # phrases of its text, by which it is known to be right


def browse(runs: int, scale: float) -> Figures:
    clusters = round(1_000 * scale)
    fleet = f"{clusters:,} clusters and {clusters * KEYS_IN_CLUSTER:,} keys"
    figures = alternate(
        fleet, runs, {title: partial(_measure, clusters, state) for title, state in _STATES.items()}
    )
    for what, measures, most in (
        ("the first screen", [_FIRST_SCREEN], 1000),
        ("a search", _SEARCHES, 1000),
        ("Redis is blocked", _BLOCKS, 100),
    ):
        worst = max(figures.median(title, measure) for title in _STATES for measure in measures)
        figures.expect(f"Flower with {fleet}: {what}, at worst (ms)", worst, at_most=most)
    return figures


def _measure(clusters: int, state: str) -> Sample:
    with staged_fleet(clusters) as fleet:
        fleet.run_every_key(_failed if state == "failing" else partial(Outcome, after=_HOUR))
        if state == "waiting":
            fleet.wake_every_key()
        with _flower(fleet.store) as url:
            sample, longest, pings = Sample(), LongestCall(fleet.store), list[float]()
            for measure, page in _pages(fleet, state).items():
                load = partial(_load, url, page)
                sample[measure] = max(_while_pinging(fleet.store, pings, load) for _ in range(_LOADS))
                longest.sample()
            return sample | {_COMMAND: longest.milliseconds, _PING: max(pings)}


def _failed(item: WorkItem) -> Outcome:
    """Each key has an error of its own, so Flower can share no work between them."""
    error = f"ConnectionError: the inventory did not answer for {item.key}, at widget.py:42"
    return Outcome(item, after=_HOUR, last_failure=LastFailure("failing", error, 1))


def _pages(fleet: StagedFleet, state: str) -> dict[str, _Page]:
    clusters, key = len(fleet.clusters), fleet.keys_in(fleet.clusters[-1])[-1]
    keys = clusters * KEYS_IN_CLUSTER
    counts = [
        f"Clusters ready {clusters:,} of {clusters:,}",
        *(f"Keys {one} {keys if one == state else 0:,}" for one in ("waiting", "failing")),
    ]
    return {
        _FIRST_SCREEN: _Page("/", counts),
        # The row follows the table's last heading, so the key is the first that was found.
        _ONE_KEY: _Page(f"/fleet?q={str(key).upper()}", [*counts, f"Last run {key} widget {state}"]),
        _EVERY_KEY: _Page("/fleet?q=storefront", [*counts, f"All {keys:,} keys"]),
        "The keys in that state (ms)": _Page(f"/fleet/keys?state={state}", [f"1 to 100 of {keys:,}"]),
        "One key explained (ms)": _Page(f"/fleet/why?key={key}", [str(key), f"State {state}"]),
    }


@contextmanager
def _flower(store: Store) -> Iterator[str]:
    """Yields its URL, once it answers."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("WIRELOOM_")}
    variables = inherited | {"WIRELOOM_REDIS": store.connection.url}
    command = [sys.executable, "-m", "wireloom", "flower", "--port", "0", "--basic-auth", _LOGIN]
    with (
        tempfile.TemporaryDirectory(prefix="wireloom-benchmark-") as folder,
        Process("flower", command, env=variables, log=Path(folder, "log"), cwd=Path(folder)) as process,
    ):

        def announced() -> list[str]:
            if not process.running:
                raise RuntimeError(f"Flower ended:\n{process.output()[-3000:]}")
            return re.findall(r"Flower is at (\S+)\n", process.output())

        [url] = wait_until(announced, timeout=60, what="Flower")
        _load(url, _Page("/healthcheck", ["OK"]))
        yield url


def _load(url: str, page: _Page) -> float:
    """The milliseconds until the page has arrived."""
    headers, began = urllib3.make_headers(basic_auth=_LOGIN), time.monotonic()
    answer = urllib3.request("GET", url + page.address, headers=headers, timeout=60, retries=False)
    took = time.monotonic() - began
    text = " ".join(re.sub(r"<[^>]*>", " ", answer.data.decode()).split())
    missing = [phrase for phrase in page.shows if f" {phrase} " not in f" {text} "]
    if answer.status != 200 or missing:
        raise RuntimeError(
            f"{page.address} has the status {answer.status} and lacks {missing}: {text[:3000]}"
        )
    return 1000 * took


def _while_pinging(store: Store, pings: list[float], load: Callable[[], float]) -> float:
    """Redis may serve a whole pipeline in one go, which its slow log does not show but a PING waits for."""
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        while not loading.done():
            began = time.monotonic()
            store.connection.command("PING")
            pings.append(1000 * (time.monotonic() - began))
            time.sleep(_PING_PAUSE)
        return loading.result()
