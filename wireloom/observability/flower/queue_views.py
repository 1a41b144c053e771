"""Flower's Broker page and its queue lengths, for our queues.

Celery's own are next to empty, since a scheduler sends a task only when a worker has room for it.
"""

from flower.api.tasks import GetQueueLengths
from flower.views.broker import BrokerView

from .overview import controller_views
from .page import Page, ReadsRedis


class BrokerPage(Page, BrokerView):  # type: ignore[misc]
    async def get(self) -> None:
        connection = self.application.store.connection
        self.render("broker.html", queues=await self.look(controller_views), connection=connection)


class QueueLengths(ReadsRedis, GetQueueLengths):  # type: ignore[misc]
    async def get(self) -> None:
        queues = [
            {
                "name": one.name,
                "messages": one.load.keys["waiting"],
                "consumers": one.workers,
                "paused": one.paused,
            }
            for one in await self.look(controller_views)
        ]
        self.write({"active_queues": queues})
