"""The addresses of the pages, for the templates."""

from urllib.parse import quote, urlencode

from ...store.broker.tasks import task_name
from .task_search import as_phrase


def why(key: object, controller: str = "") -> str:
    return _with_query("/fleet/why", key=key, controller=controller)


def keys(**only: object) -> str:
    return _with_query("/fleet/keys", **only)


def clusters(**only: object) -> str:
    return _with_query("/fleet/clusters", **only)


def task(id: str) -> str:
    return f"/task/{quote(id, safe='')}"


def worker(name: str) -> str:
    return f"/worker/{quote(name, safe='')}"


def tasks_of_controller(controller: str, key: str = "") -> str:
    """Flower's script puts `name:` and this argument into its search box, where a phrase can follow."""
    return _with_query("/tasks", name=task_name(controller) + (f" {as_phrase(key)}" if key else ""))


def tasks_with(text: str) -> str:
    return tasks_of_controller("", text)


def tasks_of_worker(name: str, state: str = "") -> str:
    return _with_query("/tasks", worker=name, state=state)


def _with_query(path: str, **arguments: object) -> str:
    """Flower's script does not take a + for a space."""
    query = urlencode({name: value for name, value in arguments.items() if value}, quote_via=quote)
    return f"{path}?{query}" if query else path
