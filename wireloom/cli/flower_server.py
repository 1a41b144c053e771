"""Flower, built directly. Its own command would obey FLOWER_* variables and run a flowerconfig.py."""

import asyncio
import logging
import signal

from flower import urls
from flower.app import Flower
from flower.options import options as flower_options
from flower.views.monitor import Metrics

from ..model.errors import WireloomError
from ..settings import FlowerSettings
from ..store.broker import celery_app
from ..store.connection import Connection


class _PrivateMetrics(Metrics):  # type: ignore[misc]
    """Flower's own are open to anyone."""

    def prepare(self) -> None:
        self.get_current_user()  # which refuses a wrong login


class FlowerServer:
    def __init__(self, connection: Connection, settings: FlowerSettings, *, login: str) -> None:
        self._settings = settings
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        flower_options.address = settings.address
        flower_options.port = settings.port
        flower_options.basic_auth = [login]
        flower_options.max_tasks = settings.max_tasks
        flower_options.read_only = True
        flower_options.enable_events = False  # workers always send them
        flower_options.tasks_columns = "name,args,state,result,received,runtime,worker,uuid"
        self._flower = Flower(capp=celery_app(connection), options=flower_options, **urls.settings)
        self._flower.add_handlers(".*", [("/metrics", _PrivateMetrics)])
        # Two pages show the broker's URL, and Celery masks a password in only some of the ways to write one.
        self._flower.broker_uri = f"Redis at {connection.address}"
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
