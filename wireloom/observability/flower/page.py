"""What the handlers of all our pages share: reading Redis, the notices at the top, and error pages."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from flower.views import BaseHandler
from tornado.web import HTTPError

from ...model.errors import UsageError, WireloomError
from ...store.errors import StoreUnavailable
from ..situation import Situation
from .overview import notices_of
from .task_history import TaskHistory

_CONTENT_POLICY = "default-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'"

T = TypeVar("T")


class Problem(HTTPError):
    """An answer for the person who asked. Unlike an HTTPError with a message, it is not logged."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(status)
        self._text = text

    def get_message(self) -> str:
        return self._text


class ReadsRedis(BaseHandler):  # type: ignore[misc]
    @cached_property
    def situation(self) -> Situation:
        return Situation(self.application.store)

    async def look(self, query: Callable[[Situation], T]) -> T:
        try:
            found: T = await self.application.read(partial(query, self.situation))
        except WireloomError as error:
            raise Problem(_status_of(error), str(error)) from None
        return found


def _status_of(error: WireloomError) -> int:
    """Apart from Redis, a query can only fail for a bad argument, or for a name that nothing has."""
    return 503 if isinstance(error, StoreUnavailable) else 400 if isinstance(error, UsageError) else 404


class Page(ReadsRedis):
    _notices: Sequence[str] = ()
    outage: Problem | None = None

    @property
    def history(self) -> TaskHistory:
        history: TaskHistory = self.application.events.state
        return history

    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Content-Security-Policy", _CONTENT_POLICY)
        self.set_header("Cache-Control", "no-store")  # The Back button must not bring old figures back.

    def text_argument(self, name: str) -> str:
        """Flower's `get_argument` would escape it, which is the template's job."""
        return str(self.get_query_argument(name, ""))

    async def prepare(self) -> None:
        """The pages of tasks need no Redis, so for them its failure is only a notice."""
        try:
            self._notices = await super().look(notices_of)
        except Problem as outage:
            self._notices, self.outage = [outage.get_message()], outage

    async def look(self, query: Callable[[Situation], T]) -> T:
        if self.outage:  # A silent Redis would be waited for a second time.
            raise self.outage
        return await super().look(query)

    def get_template_namespace(self) -> dict[str, Any]:
        return {**super().get_template_namespace(), "notices": self._notices}

    def write_error(self, status_code: int, **details: Any) -> None:
        if isinstance(error := details.get("exc_info", [None, None])[1], Problem):
            self.render("problem.html", problem="" if error is self.outage else error.get_message())
        else:
            super().write_error(status_code, **details)
