"""The fleet's page, which Flower serves behind its own login. It has no script, and loads nothing."""

import asyncio
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from flower.views import BaseHandler
from tornado import escape, template, web

from ... import output
from ...model.errors import UsageError, WireloomError
from ...model.keys import Key
from ...model.text import printable, printable_lines
from ...store import Store
from ...store.broker.celery_app import task_name
from ...store.work_items import WorkItem
from ..explanations import explain
from .overview import MOST_ROWS, Overview

_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'"
)
_LONGEST_TEXT = 240
_TAB = '<li class="nav-item"><a class="nav-link" href="/fleet">Fleet</a></li>'
_TEMPLATES = template.DictLoader(
    {one.name: one.read_text("utf-8") for one in files(__name__).iterdir() if one.name.endswith(".html")},
    autoescape="as_text",
    namespace={"as_text": lambda value: escape.xhtml_escape(printable(value.decode()))},
)


def routes(store: Store) -> list[tuple[str, type, dict[str, Store]]]:
    return [("/fleet/?", _Overview, {"store": store}), ("/fleet/why", _Why, {"store": store})]


def task_as_text(task: Any) -> Any:
    """Flower's copy of a task that it is about to show. Flower escapes HTML, but not a bidi override."""
    for field in ("args", "result", "exception", "traceback"):
        if isinstance(text := getattr(task, field), str):
            setattr(task, field, printable_lines(text, ""))
    return task


class WithFleetTab(template.Loader):
    """Flower's templates, with a way back from its pages to ours."""

    def _create_template(self, name: str) -> template.Template:
        if name != "navbar.html":
            return super()._create_template(name)
        text = Path(self.root, name).read_text("utf-8")
        return template.Template(text.replace("<li ", f"{_TAB}<li ", 1), name=name, loader=self)


class _Page(BaseHandler):  # type: ignore[misc]
    def initialize(self, store: Store) -> None:
        self.store = store

    async def show(self, name: str, gather: Callable[[], dict[str, Any]]) -> None:
        try:
            values = await asyncio.to_thread(gather)
        except WireloomError as error:
            self.set_status(400 if isinstance(error, UsageError) else 503)
            name, values = "problem.html", {"problem": str(error)}
        self.set_header("Content-Security-Policy", _POLICY)
        helpers = {"why": _why_link, "tasks": _tasks_link, "cut": _cut, "duration": output.duration}
        installation = self.store.connection.installation
        self.finish(
            _TEMPLATES.load(name).generate(**helpers, **values, most=MOST_ROWS, installation=installation)
        )


class _Overview(_Page):
    @web.authenticated
    async def get(self) -> None:
        query = self.get_query_argument("q", "")
        await self.show("overview.html", lambda: {"fleet": Overview(self.store, query)})


class _Why(_Page):
    @web.authenticated
    async def get(self) -> None:
        key, controller = self.get_query_argument("key", ""), self.get_query_argument("controller", "")
        await self.show(
            "why.html", lambda: {"key": key, "found": explain(self.store, Key.parse(key), controller)}
        )


def _why_link(item: WorkItem) -> str:
    return f"/fleet/why?{urlencode({'key': str(item.key), 'controller': item.controller})}"


def _tasks_link(controller: str, key: str = "") -> str:
    """Flower puts `name:` and this argument into its search box, where a key can follow."""
    return f"/tasks?name={quote(f'{task_name(controller)} {key}'.strip(), safe='')}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
