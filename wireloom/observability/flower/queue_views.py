"""Flower's Broker page and its queue lengths, for our queues.

Celery's own are next to empty, since a scheduler sends a task only when a worker has room for it.
"""

from flower.api.tasks import GetQueueLengths
from flower.views.broker import BrokerView

from ..queue_rows import COUNTED
from .overview import controller_summaries
from .page import Page, ReadsRedis


class BrokerPage(Page, BrokerView):  # type: ignore[misc]
    async def get(self) -> None:
        queues, connection = await self.look(controller_summaries), self.application.store.connection
        self.render("broker.html", queues=queues, states=COUNTED, connection=connection)


class QueueLengths(ReadsRedis, GetQueueLengths):  # type: ignore[misc]
    async def get(self) -> None:
        queues = [
            {
                "name": one.name,
                "messages": one.load.keys["waiting"],
                "consumers": one.workers,
                "paused": one.paused,
            }
            for one in await self.look(controller_summaries)
        ]
        self.write({"active_queues": queues})
