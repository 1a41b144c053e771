"""Gives each Node a HostEndpoint of its name. The key is the HostEndpoint's, so Nodes need only be read."""

from contextlib import suppress

from wireloom import AlreadyExists, Context, Key
from wireloom.model.objects import Object

from ...kit.manifests import manifest
from ...kit.objects import annotation
from ..resources import CALICO, DOMAIN, HOST_ENDPOINT, NODE
from ..settings import Settings

_COPIED = f"{DOMAIN}/copied-labels"


def of_node(key: Key, node: Object) -> list[Key]:
    return [key]


def reconcile(settings: Settings, ctx: Context, key: Key) -> None:
    if (node := ctx.get(NODE, key)) is None:
        return
    labels = node["metadata"].get("labels", {})
    owner = {"apiVersion": "v1", "kind": "Node", "name": key.name, "uid": node["metadata"]["uid"]}
    metadata = {
        "labels": labels,
        "annotations": {_COPIED: ",".join(sorted(labels))},
        "ownerReferences": [owner],
    }
    spec = {"node": key.name, "interfaceName": settings.host_endpoint_interface}

    if (present := ctx.get(HOST_ENDPOINT, key)) is None:
        with suppress(AlreadyExists):
            ctx.create(manifest(CALICO, "HostEndpoint", key.name, metadata=metadata, spec=spec))
        return
    had = present["metadata"]
    copied = filter(None, annotation(present, _COPIED).split(","))
    others = [
        one for one in had.get("ownerReferences", ()) if (one["kind"], one["name"]) != ("Node", key.name)
    ]
    metadata |= {"labels": dict.fromkeys(copied) | labels, "ownerReferences": [*others, owner]}
    if not metadata["labels"]:
        del metadata["labels"]
    ctx.patch(present, {"metadata": metadata, "spec": spec}, version=had["resourceVersion"])
