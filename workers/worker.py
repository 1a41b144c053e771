"""The worker process."""

import gc
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import billiard.pool
import structlog
from billiard.exceptions import WorkerLostError
from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning

from ..api.app import App
from ..api.cache_specs import cache_ids, deselected_cache_ids
from ..api.controllers import ControllerSpec
from ..installation.process_health import ProcessHealth
from ..installation.startup import prepare
from ..model.errors import UsageError, WireloomError
from ..settings import Settings
from ..store import Store
from ..store.broker.celery_app import celery_app, queue_name
from ..store.membership.heartbeats import BEAT_INTERVAL, ControllerInfo, Heartbeat
from ..store.redis.connection import StoreUnavailable
from .consumer import consumer_class
from .pool import Pool
from .tasks import add_task

_LONGEST_IMPORT = 120.0

log = structlog.get_logger()


def run(settings: Settings, apps: Sequence[App], health: ProcessHealth) -> None:
    """Until it is told to stop, after which running keys finish or are handed back."""
    store, controller_registry, connections = prepare("worker", settings, apps)
    controllers = controller_registry.controllers
    if not controllers:
        raise UsageError("a worker needs a controller to run: name an APP that has one")
    pool = Pool(settings, apps, store, connections)
    me = Heartbeat.here(
        "worker", settings.concurrency, {name: _info_of(c) for name, c in controllers.items()}
    )

    app = celery_app(store.connection)
    prefork = settings.pool == "prefork"
    if prefork:
        signals.worker_process_init.connect(lambda **_: pool.load_in_fork(health), weak=False)
    else:
        pool.load()
    for controller in controllers.values():
        add_task(app, pool, controller, health, worker=me.id, own_process=prefork, threads=settings.threads)
    app.conf.update(
        # A task must not wait in a busy worker while another is free. Only prefork wakes the consumer
        # when a slot is freed, so with threads this would leave slots idle.
        worker_disable_prefetch=prefork,
        worker_prefetch_multiplier=1,
        worker_lost_wait=BEAT_INTERVAL,
        worker_proc_alive_timeout=_LONGEST_IMPORT,
    )
    # A process of the pool waits 30 s before it ends, if a result of its was dropped in a reconnect.
    billiard.pool.GUARANTEE_MESSAGE_CONSUMPTION_RETRY_LIMIT = 20  # tenths of a second
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Our logging is set up already.
    signals.task_failure.connect(_lost_process_handler(store), weak=False)
    warnings.filterwarnings("ignore", category=SecurityWarning)  # Running as root matters only with pickle.

    gc.freeze()  # so that collections do not copy the pages that the pool's processes share
    queues = list(map(queue_name, controllers))
    worker = app.Worker(
        hostname=me.id,
        queues=queues,
        consumer_cls=consumer_class(store, me, health, queues, pool),
        pool_cls=settings.pool,
        concurrency=settings.concurrency,
        without_gossip=True,
        without_mingle=True,
        quiet=True,
        redirect_stdouts=False,
    )
    # About late acknowledgements. Making the worker has switched this category on.
    warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)
    worker.install_platform_tweaks = lambda _: None  # ProcessHealth handles the signals.
    health.progressed()
    log.info("worker started", id=me.id, controllers=list(controllers), slots=me.slots)
    worker.start()
    if worker.exitcode:
        raise WireloomError(f"the Celery worker ended with status {worker.exitcode}: see the log above")


def _info_of(controller: ControllerSpec) -> ControllerInfo:
    caches = list(cache_ids(controller.kind).values()) if controller.kind else []
    caches += deselected_cache_ids(controller).values()
    return ControllerInfo(controller.revision, caches, controller.singleton, controller.concurrency)


def _lost_process_handler(store: Store) -> Any:
    def take_back(task_id: str, exception: BaseException, **_: Any) -> None:
        """A process of the pool has died, so its keys need not wait for their lease to end."""
        if isinstance(exception, WorkerLostError):
            with suppress(StoreUnavailable):
                for item in store.queue.expire(
                    task_id, error=f"its process died: {exception}", known_dead=True
                ):
                    log.warning("a run lost its process", controller=item.controller, key=str(item.key))

    return take_back
