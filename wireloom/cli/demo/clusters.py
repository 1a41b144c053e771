"""What the demo writes to a cluster, and checks there."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import yaml

from ...kube.client import KubeClient
from ...kube.config.kubeconfig import load_home
from ...local import ApiServer
from ...model.errors import NotServed
from ...model.kinds import NAMESPACE, Kind
from ...model.objects import Object

EXAMPLE = Path(str(resources.files("wireloom.examples"))) / "widget"

_WIDGET = Kind("example.com/v1", "Widget")
_CONFIG_MAP = Kind("v1", "ConfigMap")
_SECRET = Kind("v1", "Secret")

_MANAGER = "demo"
_SECRET_NAMESPACE = "wireloom"
_WIDGET_NAMESPACE = "default"


class Cluster:
    """One of the demo's clusters. Its calls go straight to the API server, past Wireloom's caches."""

    def __init__(self, server: ApiServer) -> None:
        self.server = server
        self.name = server.name
        self.kubeconfig = server.kubeconfig
        self._client = KubeClient(load_home(str(server.kubeconfig), None))

    def close(self) -> None:
        self._client.close()

    def install_crd(self) -> None:
        self._client.create(yaml.safe_load((EXAMPLE / "crd.yaml").read_text()), manager=_MANAGER)

    def serves_widgets(self) -> bool:
        try:
            self._client.list(_WIDGET)
        except NotServed:
            return False
        return True

    def register(self, member: "Cluster", labels: Mapping[str, str] | None = None) -> None:
        data = {"value": member.kubeconfig.read_text()}
        self._apply(_manifest(NAMESPACE, _SECRET_NAMESPACE, ""))
        secret = _manifest(_SECRET, f"{member.name}-kubeconfig", _SECRET_NAMESPACE, stringData=data)
        secret["metadata"]["labels"] = dict(labels or {})
        self._apply(secret)

    def set_widget(self, name: str, *, size: int) -> None:
        self._apply(_manifest(_WIDGET, name, _WIDGET_NAMESPACE, spec={"size": size}))

    def delete_child(self, name: str) -> None:
        self._client.delete(_CONFIG_MAP, _WIDGET_NAMESPACE, name)

    def out_of_date(self) -> list[str]:
        """The keys of the Widgets whose ConfigMap or status is not what the example makes of them."""
        children = {
            child["metadata"]["name"]: child for child in self._client.list(_CONFIG_MAP, _WIDGET_NAMESPACE)
        }
        return [
            self.key(widget["metadata"]["name"])
            for widget in self._client.list(_WIDGET, _WIDGET_NAMESPACE)
            if not _is_up_to_date(widget, children.get(widget["metadata"]["name"]))
        ]

    def key(self, name: str) -> str:
        return f"{self.name}/{_WIDGET_NAMESPACE}/{name}"

    def _apply(self, manifest: Object) -> None:
        self._client.apply(manifest, manager=_MANAGER)


def _manifest(kind: Kind, name: str, namespace: str, **parts: Object) -> Object:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **parts}


def _is_up_to_date(widget: Object, child: Object | None) -> bool:
    if child is None:
        return False
    owners = [owner["uid"] for owner in child["metadata"].get("ownerReferences", ())]
    return (
        owners == [widget["metadata"]["uid"]]
        and child.get("data") == {"size": str(widget["spec"]["size"])}
        and widget.get("status") == {"observedGeneration": widget["metadata"]["generation"]}
    )
