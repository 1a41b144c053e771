"""The runtime of a process that runs keys. Each process of a pool imports the operators for itself."""

import ctypes
import mmap
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import structlog

from .. import logs
from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.shared_caches import always_on
from ..installation.process_health import ProcessHealth
from ..loading.outlines import loaded
from ..model.errors import WireloomError
from ..reconcile.runtime import Runtime
from ..settings import Settings
from ..store import Store

_RETRY_PAUSE = 3.0

log = structlog.get_logger()


@dataclass
class Pool:
    """Makes a `runtime` in each process that calls `load`, and tells the parent once one has."""

    settings: Settings
    apps: Sequence[App]
    store: Store
    connections: Connections
    runtime: Runtime = field(init=False)

    def __post_init__(self) -> None:
        self._has_loaded = ctypes.c_bool.from_buffer(mmap.mmap(-1, 1))  # shared with the forks

    @property
    def has_started(self) -> bool:
        """Whether any process has got as far as to run keys."""
        return self._has_loaded.value

    def load(self) -> None:
        registry = ControllerRegistry(loaded(self.apps), always_on(self.settings), Scope.of(self.settings))
        self.runtime = Runtime(self.settings, self.store, registry, self.connections)
        self._has_loaded.value = True

    def load_in_fork(self, health: ProcessHealth) -> None:
        """A process that fails ends, and Celery starts another, since the cause may pass."""
        try:
            try:
                self.load()
            finally:  # An import may have set up the logs in its own way.
                logs.configure(self.settings.log_level, self.settings.log_format, role="worker")
            return
        except WireloomError as error:
            log.error(
                "a process of the pool cannot start, and another will try",
                error=str(error),
                hint="each process imports the APPs, so an import must not take a port or a lock",
            )
        except Exception:
            log.exception("a process of the pool cannot start, and another will try")
        retry_at = time.monotonic() + _RETRY_PAUSE
        while time.monotonic() < retry_at and not health.is_stopping:
            time.sleep(0.1)
        os._exit(1)
