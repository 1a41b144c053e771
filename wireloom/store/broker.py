"""Celery on the installation's Redis, set up alike for schedulers, workers and Flower."""

from collections.abc import Sequence
from typing import Any

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from .connection import CONNECT_TIMEOUT, REPLY_TIMEOUT, Connection, StoreUnavailable
from .jobs import Job


def task_name(controller: str) -> str:
    return f"reconcile.{controller}"


def queue_name(controller: str) -> str:
    return controller


def celery_app(connection: Connection) -> Any:
    app = Celery("wireloom", set_as_current=False, fixups=[])
    url = connection.broker_url.replace("unix://", "redis+socket://", 1)
    app.conf.update(
        # Named apart, because CELERY_BROKER_URL in the environment would outrank `broker_url`.
        broker_url=url,
        broker_read_url=url,
        broker_write_url=url,
        broker_transport_options={
            "global_keyprefix": connection.key("celery", ""),
            "socket_connect_timeout": CONNECT_TIMEOUT,
            "socket_timeout": REPLY_TIMEOUT,
            "socket_keepalive": True,
            "ack_emulation": False,  # the keys of a lost message are offered again
            "priority_steps": [0],  # priority lives in our queue
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,  # an unclaimed ticket is offered again
        worker_send_task_events=True,
    )
    if url.startswith("rediss://") and "ssl_cert_reqs" not in url:
        app.conf.broker_use_ssl = {"ssl_cert_reqs": "required"}  # kombu would check no certificate
    return app


class Dispatcher:
    """Tells workers of tickets. A ticket's id is its task's."""

    def __init__(self, connection: Connection) -> None:
        self._address = connection.address
        self._app = celery_app(connection)

    def send(self, ticket: str, jobs: Sequence[Job]) -> None:
        controller, keys = jobs[0].controller, [str(job.key) for job in jobs]
        try:
            self._app.send_task(
                task_name(controller),
                args=keys,
                argsrepr=" ".join(keys),  # Celery's own is cut short, and Flower searches this text
                task_id=ticket,
                queue=queue_name(controller),
                ignore_result=True,
            )
        except (KombuError, RedisError, OSError) as error:
            raise StoreUnavailable(f"cannot send a task through Redis at {self._address}: {error}") from None
