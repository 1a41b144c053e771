"""`wake`: running a key because something has happened outside Kubernetes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ..api.controllers import Controller
from ..client import write_limits
from ..loading.options import read_group
from ..model.errors import UsageError, WireloomError
from ..model.keys import Key
from ..settings import StoreSettings
from ..store import Store
from ..store.inspect.reports import Reports
from ..store.work_items import WorkItem
from .private_redis import redis_url

_own_stores: list[Store] = []  # of the workers and test fleets in this process


def wake(
    controller: Controller | str, key: Key | str, *, redis: str | None = None, installation: str | None = None
) -> None:
    """Have a controller run a key soon, or once more if it is running. Any process and thread may call it.

    A `key` in text is cluster/namespace/name. In a worker, the default installation is that worker's.
    Elsewhere it is found as by the commands: in the `WIRELOOM_*` variables, or a local `wireloom run`.
    """
    name = controller.name if isinstance(controller, Controller) else controller
    if not (isinstance(name, str) and isinstance(key, Key | str)):
        raise UsageError('wake takes a controller and a key, as in wake("record", "edge1/default/www")')
    item = WorkItem(name, key if isinstance(key, Key) else Key.parse(key))
    if write_limits.current().dry_run_client:  # A plan must not reach a real installation.
        return
    store = _store(redis, installation)
    _check(store, item)
    store.queue.wake([item], "fresh", cause="outside")


@contextmanager
def by_default_in(store: Store) -> Iterator[None]:
    _own_stores.append(store)
    try:
        yield
    finally:
        _own_stores.remove(store)


def _store(redis: str | None, installation: str | None) -> Store:
    given = {name: value for name, value in (("redis", redis), ("installation", installation)) if value}
    if _own_stores and not given:
        return _own_stores[-1]
    settings = read_group(StoreSettings, given)
    return _opened(redis_url(settings), settings.installation, os.getpid())


@cache
def _opened(url: str, installation: str, _process: int) -> Store:
    return Store(url, installation)


def _check(store: Store, item: WorkItem) -> None:
    """A mistyped name would queue a key that nothing ever runs."""
    known = set(Reports(store.connection).controllers())
    if item.controller not in known:
        known.update(name for one in store.heartbeats.alive() for name in one.controllers)
    if item.controller not in known:
        names = ", ".join(sorted(known)) or "none yet"
        raise WireloomError(f"no controller is named {item.controller!r}: there are {names}")
    if not store.registry.has(item.key.cluster):
        raise WireloomError(f"no cluster named {item.key.cluster!r} is registered")
