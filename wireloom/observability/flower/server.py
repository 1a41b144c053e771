"""Flower, built directly. Its own command would obey FLOWER_* variables and run a flowerconfig.py."""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from flower import urls
from flower.app import Flower
from flower.options import options as flower_options
from flower.views.error import NotFoundErrorHandler
from tornado.ioloop import PeriodicCallback
from tornado.web import StaticFileHandler

from ...model.errors import WireloomError
from ...settings import FlowerSettings
from ...store import Store
from ...store.broker.celery_app import celery_app
from ...store.errors import StoreUnavailable
from ...store.inspect.reports import Reports
from . import fleet_views, queue_views, task_views, worker_views
from .login import Login, LogoutView, behind_login
from .rendering import STATIC_FOLDER, STATIC_PREFIX, template_loader
from .task_history import TaskHistory
from .trends import Trends

_SAMPLE_INTERVAL = 2.0
_READERS = 8

ROUTES = [
    ("/", fleet_views.FleetView),
    ("/fleet/?", fleet_views.FleetView),
    ("/fleet/keys", fleet_views.KeysView),
    ("/fleet/clusters", fleet_views.ClustersView),
    ("/fleet/why", fleet_views.WhyView),
    ("/workers", worker_views.WorkersPage),
    ("/worker/(.+)", worker_views.WorkerPage),
    ("/tasks", task_views.TasksPage),
    ("/tasks/datatable", task_views.TasksTable),
    ("/task/(.+)", task_views.TaskPage),
    ("/api/tasks", task_views.TaskList),
    ("/broker", queue_views.BrokerPage),
    ("/api/queues/length", queue_views.QueueLengths),
    ("/login/?", NotFoundErrorHandler),  # It is for OAuth.
    ("/logout", LogoutView),
]

T = TypeVar("T")


class _Application(Flower):  # type: ignore[misc]
    """Flower with our handlers in front of its own, and all of them behind the login."""

    def __init__(self, store: Store, login: str) -> None:
        celery = celery_app(store.connection)
        # Flower's pages use the default app, and the one that Celery makes would run a celeryconfig.py.
        celery.set_default()
        super().__init__(
            capp=celery, options=flower_options, template_loader=template_loader(), **urls.settings
        )
        self.add_handlers(
            ".*", [*ROUTES, (f"{STATIC_PREFIX}(.*)", StaticFileHandler, {"path": STATIC_FOLDER})]
        )
        self.store, self.login, self.trends = store, Login(login), Trends()
        self.events.state = TaskHistory(self.trends, max_tasks_in_memory=flower_options.max_tasks)
        self.broker_uri = f"Redis at {store.connection.broker.address}"
        self.inspector.inspect_methods = tuple(one for one in self.inspector.inspect_methods if one != "conf")
        # Flower's own threads wait for the broker without end, so an outage would leave none for the pages.
        self._readers = ThreadPoolExecutor(_READERS)

    def get_handler_delegate(self, request: Any, target_class: type, *args: Any, **kwargs: Any) -> Any:
        return super().get_handler_delegate(request, behind_login(target_class), *args, **kwargs)

    async def read(self, query: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._readers.submit(query))

    async def sample(self) -> None:
        """Follow what no event tells of: the backlog, and the workers and tasks that have gone."""
        history, reports = self.events.state, Reports(self.store.connection)
        heard = {name for name, worker in history.workers.data.items() if worker.alive}
        for name in history.workers.data.keys() - heard:
            self.workers.pop(name, None)
        if heard - self.workers.keys():  # Flower asks only those that were there when it started.
            self.update_workers()
        with suppress(StoreUnavailable):  # Each page says so.
            backlog, leases = await self.read(lambda: (reports.backlog(), reports.batch_leases()))
            self.trends.note_backlog(time.time(), backlog)
            history.close_lost_tasks(leases.keys())
            history.correct_silent_workers(Counter(lease.worker for lease in leases.values()))


class FlowerServer:
    """A read-only Flower for one installation, behind one login."""

    def __init__(self, store: Store, settings: FlowerSettings, *, login: str) -> None:
        self._settings = settings
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        flower_options.address = settings.address
        flower_options.port = settings.port
        flower_options.basic_auth = [login]
        flower_options.max_tasks = settings.max_tasks
        flower_options.read_only = True
        flower_options.enable_events = False  # workers always send them
        flower_options.tasks_columns = "uuid,name,args,state,result,received,runtime,worker"
        self._flower = _Application(store, login)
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
        PeriodicCallback(self._flower.sample, _SAMPLE_INTERVAL * 1000).start()
        self._flower.start()
