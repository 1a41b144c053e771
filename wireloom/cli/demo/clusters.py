"""The demo's hands and eyes on a cluster. They go straight to its API server, past Wireloom's caches."""

from importlib import resources
from pathlib import Path

import yaml

from ...kube.client import KubeClient
from ...kube.kubeconfig import load_home
from ...local import ApiServer
from ...model.errors import NotServed
from ...model.kinds import Kind
from ...model.objects import Object

EXAMPLE = Path(str(resources.files("wireloom.examples"))) / "widget"
NAMESPACE = "default"
SECRET_NAMESPACE = "wireloom"

_WIDGET = Kind("example.com/v1", "Widget")
_CONFIG_MAP = Kind("v1", "ConfigMap")
_MANAGER = "demo"


class Cluster:
    def __init__(self, server: ApiServer) -> None:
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

    def register(self, member: "Cluster") -> None:
        self._apply(Kind("v1", "Namespace"), {"name": SECRET_NAMESPACE})
        metadata = {"name": f"{member.name}-kubeconfig", "namespace": SECRET_NAMESPACE}
        self._apply(Kind("v1", "Secret"), metadata, stringData={"value": member.kubeconfig.read_text()})

    def set_widget(self, name: str, *, size: int) -> None:
        self._apply(_WIDGET, {"name": name, "namespace": NAMESPACE}, spec={"size": size})

    def delete_child(self, name: str) -> None:
        self._client.delete(_CONFIG_MAP, NAMESPACE, name)

    def unsettled(self) -> list[str]:
        """The keys of the Widgets whose ConfigMap or status is not what the example makes of them."""
        children = {child["metadata"]["name"]: child for child in self._client.list(_CONFIG_MAP, NAMESPACE)}
        return [
            self.key(widget["metadata"]["name"])
            for widget in self._client.list(_WIDGET, NAMESPACE)
            if not _is_settled(widget, children.get(widget["metadata"]["name"]))
        ]

    def key(self, name: str) -> str:
        return f"{self.name}/{NAMESPACE}/{name}"

    def _apply(self, kind: Kind, metadata: Object, **parts: Object) -> None:
        body = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **parts}
        self._client.apply(body, manager=_MANAGER)


def _is_settled(widget: Object, child: Object | None) -> bool:
    if child is None:
        return False
    owners = [owner["uid"] for owner in child["metadata"].get("ownerReferences", ())]
    return (
        owners == [widget["metadata"]["uid"]]
        and child.get("data") == {"size": str(widget["spec"]["size"])}
        and widget.get("status") == {"observedGeneration": widget["metadata"]["generation"]}
    )
