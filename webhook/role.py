"""The webhook process."""

import socket
import time
from collections.abc import Sequence

import structlog

from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.shared_caches import always_on
from ..installation.process_health import ProcessHealth
from ..model.errors import UsageError, WireloomError
from ..model.redaction.redactor import Redactor
from ..reconcile.dependencies import Dependencies
from ..settings import Settings
from ..store import Store
from ..store.membership.registry import Member
from .addresses import host_of, listen
from .directory import Directory
from .exemptions import spared_namespaces
from .handling.reviewer import Reviewer
from .replica import Replica
from .sources import Sources
from .tls.certificates import found_in
from .upkeep import Upkeep

_TICK = 0.1
_REDIS_TIMEOUT = 1.0  # A silent Redis must leave a request the time to read live.
_DRAIN = 5.0  # A load balancer sends requests for a while after the readiness check has begun to fail.
_TIME_TO_LEAVE = 2 * _REDIS_TIMEOUT

log = structlog.get_logger()


def prepare(settings: Settings, apps: Sequence[App]) -> socket.socket:
    """Raise for settings that cannot work, and listen. Under `wireloom run` the socket outlasts the role."""
    if not settings.webhook_url:
        raise UsageError("give --webhook-url, the address at which the clusters' API servers reach this role")
    if settings.webhook_cert_dir:
        found_in(settings.webhook_cert_dir, host_of(settings.webhook_url))
    spared = spared_namespaces(settings, at_home=True)
    for handler in ControllerRegistry(apps, always_on(settings), Scope.of(settings)).handlers.values():
        if unasked := sorted(set(handler.namespaces).intersection(spared)):
            problem = f"{handler} is not asked about namespace {unasked[0]}, which must work without it"
            if len(unasked) == len(handler.namespaces) and not handler.optional:
                raise UsageError(
                    f"{problem}: give it another or, if the Leases are there, move --lease-namespace"
                )
            log.warning(problem)
    return listen(settings)


def run(
    settings: Settings, apps: Sequence[App], health: ProcessHealth, listener: socket.socket | None = None
) -> None:
    """Until it is told to stop, after which the requests that have begun get their answers."""
    if settings.read_only:
        _idle(health)
        return
    listener = listener or prepare(settings, apps)
    registry = ControllerRegistry(apps, always_on(settings), Scope.of(settings))
    store = Store(settings.redis, settings.installation, timeout=_REDIS_TIMEOUT)
    connections = Connections(settings, store)
    home = Member(settings.cluster_name, identity=connections.check_home())
    sources = Sources(store, registry, connections, Directory(store, home), home.name)
    secrets = (secret for one in registry.handlers.values() for secret in one.secret_settings)
    dependencies = Dependencies(Redactor(secrets).redact)
    reviewer = Reviewer(sources, dependencies)
    replica = Replica(settings, sources, reviewer, listener)
    health.progressed()
    upkeep, is_ready = Upkeep(replica, sources, settings), False
    try:
        while not health.is_stopping:
            upkeep.raise_if_refused()
            if not (obstacle := reviewer.stuck_at()):
                replica.server.probe(then=health.progressed)
            elif health.liveness_problem():  # No thread can be killed, so only a new process helps.
                raise WireloomError(f"the webhook ends, since {obstacle}")
            replica.follow_keys()
            if is_ready := is_ready or (upkeep.has_tried_redis and replica.is_trusted):
                health.announced()
            time.sleep(_TICK)
        replica.server.drain()
        if settings.health_probe_bind_address != "0":
            time.sleep(min(_DRAIN, health.grace / 4))
    finally:
        replica.server.stop(
            within=max(0, min(health.time_left, health.grace) - _TIME_TO_LEAVE - dependencies.time_to_close)
        )
        upkeep.stop(within=_TIME_TO_LEAVE)
        dependencies.close()


def _idle(health: ProcessHealth) -> None:
    log.warning("with --read-only, no handler is registered or served")
    while not health.is_stopping:
        health.progressed()
        health.announced()
        time.sleep(_TICK)
