"""The worker process."""

import gc
import warnings
from collections.abc import Sequence

import structlog
from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning

from ..api.app import App
from ..api.cache_needs import CacheNeeds
from ..api.cache_specs import cache_ids, deselected_cache_ids
from ..api.controllers import ControllerSpec
from ..installation.process_health import ProcessHealth
from ..installation.startup import prepare
from ..model.errors import UsageError, WireloomError
from ..model.names import digest
from ..settings import Settings
from ..store.broker.celery_app import celery_app
from ..store.membership.heartbeats import ControllerInfo, Heartbeat, Profile, Width
from .celery_pool import add_task, pool_class
from .consumer import consumer_class, queues_of
from .executor import Worker
from .pool import Pool

log = structlog.get_logger()


def run(settings: Settings, apps: Sequence[App], health: ProcessHealth) -> None:
    """Until it is told to stop, after which running keys finish or are handed back."""
    store, controller_registry, connections = prepare("worker", settings, apps)
    controllers = controller_registry.controllers
    if not controllers:
        raise UsageError("a worker needs a controller to run: name an APP that has one")
    me = Heartbeat.here(
        "worker", settings.concurrency, {name: _info_of(c, settings) for name, c in controllers.items()}
    )
    profile = Profile.here(settings, [name for one in controllers.values() for name in one.previous_names])
    needs = CacheNeeds.of(controller_registry, {name: info.revision for name, info in me.controllers.items()})
    is_async = {name: controller.is_async for name, controller in controllers.items()}
    pool = Pool(Worker(me.id, settings, apps, store, connections, health), is_async)
    width = Width(settings.threads, settings.coroutines, [name for name in controllers if is_async[name]])

    app = celery_app(store.connection)
    for name in controllers:
        add_task(app, name)
    app.conf.worker_prefetch_multiplier = 0  # No limit: the pool says when it has room.
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Our logging is set up already.
    warnings.filterwarnings("ignore", category=SecurityWarning)  # Running as root matters only with pickle.

    gc.freeze()  # so that collections do not copy the pages that the pool's processes share
    worker = app.Worker(
        hostname=me.id,
        queues=queues_of(me),
        consumer_cls=consumer_class(store, me, health, pool, width, profile, needs),
        pool_cls=pool_class(pool),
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
    try:
        worker.start()
    finally:
        pool.stop()
    if worker.exitcode:
        raise WireloomError(f"the Celery worker ended with status {worker.exitcode}: see the log above")


def _info_of(controller: ControllerSpec, settings: Settings) -> ControllerInfo:
    caches = list(cache_ids(controller.kind).values()) if controller.kind else []
    caches += deselected_cache_ids(controller).values()
    name = settings.rollout_revision
    revision = digest([controller.revision, name]) if name else controller.revision
    return ControllerInfo(revision, caches, controller.singleton, controller.concurrency)
