"""The runtime of a process that runs keys. Each process of a pool imports the operators for itself."""

import ctypes
import mmap
import os
import time
from collections.abc import Sequence

import structlog

from .. import logs
from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..fleet.connections import Connections
from ..installation.process_health import ProcessHealth
from ..loading.outlines import loaded
from ..model.errors import WireloomError
from ..reconcile.runtime import Runtime
from ..settings import Settings
from ..store import Store

_RETRY_PAUSE = 3.0

log = structlog.get_logger()


class Pool:
    """Makes a `runtime` in each process that calls `load`, and tells the parent once one has."""

    runtime: Runtime

    def __init__(
        self,
        settings: Settings,
        apps: Sequence[App],
        store: Store,
        controller_registry: ControllerRegistry,
        connections: Connections,
    ) -> None:
        self._settings = settings
        self._apps = apps
        self._store = store
        self._controller_registry = controller_registry
        self._connections = connections
        self._has_loaded = ctypes.c_bool.from_buffer(mmap.mmap(-1, 1))  # shared with the forks

    @property
    def has_started(self) -> bool:
        """Whether any process has got as far as to run keys."""
        return self._has_loaded.value

    def load(self) -> None:
        settings = self._settings
        self.runtime = Runtime(
            self._store,
            ControllerRegistry(
                loaded(self._apps), self._controller_registry.always_on, self._controller_registry.scope
            ),
            self._connections,
            installation=settings.installation,
            home=settings.cluster_name,
            removal_grace=settings.removal_grace,
            request_rate=settings.request_rate,
        )
        self._has_loaded.value = True

    def load_in_fork(self, health: ProcessHealth) -> None:
        """A process that fails ends, and Celery starts another, since the cause may pass."""
        try:
            try:
                self.load()
            finally:  # An import may have set up the logs in its own way.
                logs.configure(self._settings.log_level, self._settings.log_format, role="worker")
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
