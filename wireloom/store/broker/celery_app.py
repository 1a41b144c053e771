"""Celery on the installation's Redis, set up alike for workers and Flower."""

import copy
from typing import Any

from celery import Celery
from celery.app.amqp import AMQP, Queues
from celery.app.defaults import DEFAULTS
from celery.app.utils import Settings

from ..redis.connection import Connection
from .transport import stand_in_url

_HEALTH_CHECK_INTERVAL = 3  # a consumer's half-open socket is dropped within about two of these


class _OwnSettings(Settings):  # type: ignore[misc]
    """Celery's own class lets CELERY_* variables outrank these four settings."""

    broker_url = broker_read_url = broker_write_url = property(lambda self: self["broker_url"])
    result_backend = property(lambda self: None)


class _UndeclaredQueues(Queues):  # type: ignore[misc]
    """A task goes straight to its queue. Declaring that would leave a key in Redis for every revision."""

    def new_missing(self, name: str) -> Any:
        queue = super().new_missing(name)
        queue.no_declare = True
        return queue


class _Amqp(AMQP):  # type: ignore[misc]
    queues_cls = _UndeclaredQueues


def celery_app(connection: Connection) -> Any:
    """Wireloom's Celery app. It ignores Celery's variables and modules, which an operator's app may use."""
    app = Celery("wireloom", set_as_current=False, fixups=[], loader="app", amqp=_Amqp)
    app.conf = _OwnSettings({}, [copy.deepcopy(DEFAULTS)])
    app.conf.update(
        broker_url=stand_in_url(connection.broker),
        broker_transport_options={
            "global_keyprefix": connection.keys.celery,
            "health_check_interval": _HEALTH_CHECK_INTERVAL,
            "ack_emulation": False,  # the keys of a lost message are dispatched again
            "priority_steps": [0],  # priority lives in our queue
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,  # or a full or busy Redis ends the worker
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        worker_send_task_events=True,
    )
    return app
