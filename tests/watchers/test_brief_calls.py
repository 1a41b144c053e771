"""Which calls to Redis the event loop makes itself, and which it leaves to a thread."""

import asyncio
import threading

from wireloom.watchers.context import WatcherContext
from wireloom.watchers.pacing import TimeShare

from wireloom import App, Kind
from wireloom.api.controller_registry import ControllerRegistry
from wireloom.fleet.shared_caches import always_on
from wireloom.settings import FleetSettings
from wireloom.store.membership.registry import Member


def test_a_share_of_the_time_allows_a_burst_and_forgives_a_long_call():
    share = TimeShare(0.25, burst=1, longest=15)
    share.spend(100, 101)
    assert not share.is_used_up(101)
    share.spend(101, 102)
    assert share.is_used_up(103)
    assert not share.is_used_up(104)
    share.spend(104, 204)
    assert share.is_used_up(210)
    assert not share.is_used_up(219)


def test_the_loop_waits_for_redis_only_while_that_takes_little_of_its_time():
    share = TimeShare(1e-12, burst=0, longest=3600)
    context = WatcherContext(None, None, None, None, _waiting_on_loop=share)

    async def threads():
        return [await context.briefly_in_store(threading.get_ident) for _ in range(2)]

    first, second = asyncio.run(threads())
    assert first == threading.get_ident() != second


def test_only_an_operators_own_indexes_and_mappers_keep_a_cache_off_the_loop():
    app, pod, indexed, mapped = App(), Kind("v1", "Pod"), Kind("v1", "Service"), Kind("v1", "ConfigMap")
    app.index(indexed)(lambda obj: None)
    app.controller(pod, name="c", watches=[(mapped, lambda key, obj: [])])(lambda ctx, key: None)
    caches = ControllerRegistry([app], always_on(FleetSettings())).caches(Member("mgmt"))
    assert caches["v1/Pod"].indexes
    assert {id for id, cache in caches.items() if cache.calls_operator} == {"v1/Service", "v1/ConfigMap"}
