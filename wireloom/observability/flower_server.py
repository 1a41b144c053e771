"""Flower, built directly. Its own command would obey FLOWER_* variables and run a flowerconfig.py."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from typing import Any

from flower import urls
from flower.api.tasks import GetQueueLengths
from flower.app import Flower
from flower.options import options as flower_options
from flower.views.broker import BrokerView
from flower.views.monitor import Metrics

from ..model.errors import WireloomError
from ..settings import FlowerSettings
from ..store import Store
from ..store.broker.celery_app import celery_app
from . import fleet_page


class _PrivateMetrics(Metrics):  # type: ignore[misc]
    """Flower's /metrics, behind its login. Flower itself serves it to anyone."""

    def prepare(self) -> None:
        self.get_current_user()  # which refuses a wrong login


class _Queues:
    """Queue lengths over Celery's connection. Flower would log in by the broker's URL, and there is none."""

    def __init__(self, celery: Any) -> None:
        self._celery = celery

    async def queues(self, names: Sequence[str]) -> list[dict[str, Any]]:
        return await asyncio.to_thread(self._measure, names)

    def _measure(self, names: Sequence[str]) -> list[dict[str, Any]]:
        with self._celery.connection_for_read() as broker:
            channel = broker.default_channel
            return [{"name": name, "messages": channel.queue_declare(name).message_count} for name in names]


class _WithQueues:
    def get_broker(self: Any) -> _Queues:
        return _Queues(self.capp)


class _BrokerPage(_WithQueues, BrokerView):  # type: ignore[misc]
    pass


class _QueueLengths(_WithQueues, GetQueueLengths):  # type: ignore[misc]
    pass


_OUR_PAGES = [("/metrics", _PrivateMetrics), ("/broker", _BrokerPage), ("/api/queues/length", _QueueLengths)]


class FlowerServer:
    """A read-only Flower for one installation, with the fleet page, behind one login."""

    def __init__(self, store: Store, settings: FlowerSettings, *, login: str) -> None:
        self._settings, connection = settings, store.connection
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        flower_options.address = settings.address
        flower_options.port = settings.port
        flower_options.basic_auth = [login]
        flower_options.max_tasks = settings.max_tasks
        flower_options.read_only = True
        flower_options.format_task = fleet_page.task_as_text
        flower_options.enable_events = False  # workers always send them
        flower_options.tasks_columns = "name,args,state,result,received,runtime,worker,uuid"
        site = urls.settings | {"template_loader": fleet_page.WithFleetTab(urls.settings["template_path"])}
        celery = celery_app(connection)
        # Flower's pages use the default app, and the one that Celery makes would run a celeryconfig.py.
        celery.set_default()
        self._flower = Flower(capp=celery, options=flower_options, **site)
        self._flower.add_handlers(".*", [*_OUR_PAGES, *fleet_page.routes(store)])
        self._flower.broker_uri = f"Redis at {connection.broker.address}"
        inspector = self._flower.inspector
        inspector.inspect_methods = tuple(method for method in inspector.inspect_methods if method != "conf")
        logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # it warns whenever no worker runs

    def listen(self) -> str:
        """Returns the URL."""
        address = self._settings.address
        try:
            port = self._flower.start_http_server()
        except (OSError, UnicodeError) as error:
            raise WireloomError(
                f"Flower cannot listen on {address}, port {self._settings.port} ({error}): "
                "choose another --port or --address"
            ) from None
        for number in (signal.SIGINT, signal.SIGTERM):
            self._loop.add_signal_handler(number, self._flower.stop)
        return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"

    def serve(self) -> None:
        """Until SIGTERM or SIGINT."""
        self._flower.start()
