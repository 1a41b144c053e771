"""`wireloom get`: the cached objects of one kind, across the fleet."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from ... import output
from ...installation.private_redis import open_store
from ...model import selectors
from ...model.errors import WireloomError
from ...model.keys import Key
from ...model.objects import Object, is_terminating
from ...model.text import printable
from ...observability import cluster_rows
from ...observability.cached_objects import find_caches, read_objects
from ...settings import GetSettings, StoreSettings


def get(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="As in pods, Pod, po or widgets.example.com.")],
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only objects of this name.")] = None,
    *,
    where: StoreSettings,
    options: GetSettings,
) -> None:
    """List cached objects, in every cluster and namespace.

    No API server is asked. Clusters whose answer is missing, partial or old are named on stderr.
    """
    selectors.parse_labels(options.selector)
    store = open_store(where)
    if options.cluster:
        cluster_rows.require_cluster(store, options.cluster)
    wanted, synced, doubts = find_caches(store, kind, options)
    for doubt, clusters in doubts.items():
        output.note(f"Warning: in {', '.join(clusters)}, {wanted} {doubt}")
    if not options.cluster:
        cluster_rows.note_if_incomplete(store)

    if doubts and not synced:
        raise WireloomError(f"no cache of {wanted} can answer: see `wireloom status`")
    if not synced:
        output.note(f"{options.cluster or 'The fleet'} does not serve {wanted}: is its CRD installed?")
    found = read_objects(store, synced, name, options)
    among = " in the caches that can answer" if doubts else ""
    if name and not found:
        raise WireloomError(f"no {wanted} named {name!r} was found{among}")
    _print(found, options.output)
    if synced and not found and options.output in ("table", "wide"):
        output.note(f"No {wanted} was found{among}.")


def _print(objects: dict[Key, Object], style: str) -> None:
    located = (obj | {"cluster": key.cluster} for key, obj in objects.items())
    if style == "json":
        output.print_json(located)
    elif style == "yaml":
        output.print_yaml(located)
    elif style == "name":
        for key in objects:
            print(printable(str(key)))
    elif objects:
        rows = (
            {"cluster": key.cluster, "namespace": key.namespace, "name": key.name}
            | {"status": _status(obj), "age": _age(obj), "labels": obj["metadata"].get("labels")}
            for key, obj in objects.items()
        )
        namespace = ["namespace"] if any(key.namespace for key in objects) else []
        labels = ["labels"] if style == "wide" else []
        output.print_columns(rows, "cluster", *namespace, "name", "status", "age", *labels)


def _status(obj: Object) -> str:
    """A custom kind's status can have any shape."""
    if is_terminating(obj):
        return "Terminating"
    match obj.get("status"):
        case {"phase": str(phase)}:
            return phase
        case {"conditions": list(conditions)}:
            for condition in conditions:
                if isinstance(condition, dict) and condition.get("type") == "Ready":
                    return "Ready" if condition.get("status") == "True" else "NotReady"
    return ""


def _age(obj: Object) -> str:
    created = obj["metadata"].get("creationTimestamp")
    return (
        output.duration((datetime.now(UTC) - datetime.fromisoformat(created)).total_seconds())
        if created
        else ""
    )
