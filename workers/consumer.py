"""Celery's consumer, extended to send the worker's heartbeat only while it can receive and run tasks.

It takes a task from a controller's queue only while the pool has room, and one for the reserve even if not.
While no process of the pool is ready, and once it is stopping, it takes none, and so leaves them to
other workers.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty
from typing import Any

import structlog
from celery import bootsteps
from celery.worker import state
from celery.worker.consumer import Consumer

from ..api.cache_needs import CacheNeeds
from ..installation.outages import Outages
from ..installation.process_health import ProcessHealth
from ..store import Store
from ..store.broker.tasks import queue_name
from ..store.errors import StoreUnavailable
from ..store.membership.heartbeats import BEAT_INTERVAL, Heartbeat, Profile, Width
from .pool import Pool

_LISTENING_CHECK = 2.0
_LONGEST_RECONNECT = 2.0  # Celery's own back-off grows to 30 s

log = structlog.get_logger()


def queues_of(worker: Heartbeat, *, reserve: bool = False) -> list[str]:
    """Each controller has a queue for any revision, and one for its own that is used while stages are set."""
    return [
        queue_name(name, revision, reserve=reserve)
        for name, info in worker.controllers.items()
        for revision in ("", info.revision)
    ]


def consumer_class(
    store: Store,
    me: Heartbeat,
    health: ProcessHealth,
    pool: Pool,
    width: Width,
    profile: Profile,
    needs: CacheNeeds,
) -> type:
    publish_needs = store.cache_needs.publisher(needs)
    outages = Outages()
    queues, reserve_queues = queues_of(me), queues_of(me, reserve=True) if width.threads > 1 else []

    def can_run() -> bool:
        return bool(pool.pids)

    def turn() -> None:
        health.progressed()
        if health.is_stopping:
            state.should_stop = 0
            state.maybe_shutdown()

    class Announce(bootsteps.StartStopStep):  # type: ignore[misc]
        requires = ("celery.worker.consumer.tasks:Tasks",)
        timers: Sequence[Any] = ()
        reserve: Any = None
        is_announced = False  # Its first heartbeat may be what keeps a new revision from the fleet's keys.

        def may_take(self) -> bool:
            return self.is_announced and can_run() and not health.is_stopping

        def start(self, consumer: Any) -> None:
            # Messages need no restoring, and kombu's attempt at it ends the worker if Redis is down.
            consumer.task_consumer.channel.do_restore = False
            consumer.task_consumer.channel.qos.can_consume = lambda: self.may_take() and pool.has_room()
            self.reserve = _consume(consumer, reserve_queues)
            self.reserve.channel.qos.can_consume = self.may_take
            self.beat(consumer)
            pool.on_ready = lambda: consumer.hub.call_soon(self.beat_if_started, consumer)
            self.timers = [
                consumer.timer.call_repeatedly(BEAT_INTERVAL, self.beat, (consumer,)),
                consumer.timer.call_repeatedly(_LISTENING_CHECK, _IdleWatchdog(consumer, queues, pool).check),
            ]

        def beat_if_started(self, consumer: Any) -> None:
            if self.timers:
                self.beat(consumer)

        def beat(self, consumer: Any) -> None:
            turn()
            consumer.pool.maintain_pool()  # A reconnect drops the calls that the event loop was to make.
            health.found_pool(is_ready=(is_ready := can_run()))
            if is_ready:  # Tickets would expire if slots were offered while no process can use them.
                with outages.tolerated():
                    publish_needs()
                    store.heartbeats.beat(me, width, profile)
                    self.is_announced = True
                    health.announced()

        def info(self, _consumer: Any) -> dict[str, Any]:
            """For the worker's stats, in which Celery would give the stand-in that it knows the broker by."""
            return {"broker": {"transport": "redis", "hostname": store.connection.broker.address}}

        def stop(self, consumer: Any) -> None:
            timers, self.timers = self.timers, ()
            for timer in timers:
                timer.cancel()
            if consumer.event_dispatcher:
                consumer.pool.maintain_pool()
                consumer.event_dispatcher.flush()
            if timers:
                with suppress(*consumer.connection_errors, *consumer.channel_errors):
                    self.reserve.cancel()
                with suppress(StoreUnavailable):
                    store.heartbeats.leave(me)
                    if health.is_stopping:
                        _stop_receiving(consumer, [consumer.task_consumer, self.reserve])

        shutdown = stop

    class Announcing(Consumer):  # type: ignore[misc]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs["app"].steps["consumer"].add(Announce)
            super().__init__(*args, **kwargs)

        def ensure_connected(self, connection: Any) -> Any:
            def warn(error: Exception, _pause: float) -> None:
                log.warning("waiting for the broker", error=str(error))

            return connection.ensure_connection(
                warn, interval_start=0.5, interval_step=0.5, interval_max=_LONGEST_RECONNECT, callback=turn
            )

    return Announcing


def _consume(consumer: Any, queues: Sequence[str]) -> Any:
    """Take tasks from further queues, on a channel of their own, which stays open while the pool is full."""
    channel = consumer.connection.channel()
    channel.do_restore = False
    amqp = consumer.app.amqp
    declared = [amqp.queues.new_missing(name) for name in queues]
    further = amqp.Consumer(channel, declared, accept=["json"], on_message=consumer.create_task_handler())
    further.consume()
    return further


def _stop_receiving(consumer: Any, task_consumers: Sequence[Any]) -> None:
    """Put back any task that Redis still hands to a cancelled consumer, whose last BRPOP stays open.

    kombu does that only after the running keys have finished, by when the task's ticket may have expired.
    """
    logging.getLogger("kombu.transport.virtual.base").setLevel(logging.ERROR)  # It warns of each such task.
    for one in task_consumers:
        with suppress(Empty, *consumer.connection_errors, *consumer.channel_errors):
            one.cancel()
            if one.channel._in_poll:
                one.channel._brpop_read()


class _IdleWatchdog:
    """Notices a worker that stays idle beside messages that wait, and makes it connect again."""

    def __init__(self, consumer: Any, queues: Sequence[str], pool: Pool) -> None:
        self._consumer = consumer
        self._pool = pool
        self._queues = queues
        self._taken_when_missed: int | None = None

    def check(self) -> None:
        taken = state.all_total_count[0]
        is_idle = bool(self._pool.pids) and not state.reserved_requests
        missed = is_idle and any(map(self._has_messages, self._queues))
        if missed and taken == self._taken_when_missed:
            self._consumer.app.amqp.queues.select(self._queues)
            raise self._consumer.connection_errors[0]("the worker is idle while tasks wait")
        self._taken_when_missed = taken if missed else None

    def _has_messages(self, queue: str) -> bool:
        return bool(self._consumer.task_consumer.channel.queue_declare(queue).message_count)
