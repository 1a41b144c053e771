"""A test's own hands on an API server, apart from anything that Wireloom caches."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml

from wireloom import AlreadyExists, Kind, NotFound
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import load_home
from wireloom.local import wait_until
from wireloom.model.errors import NotServed
from wireloom.model.kinds import kind_of
from wireloom.testing.crds import _established

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/widget/widget.py"

WIDGET = Kind("example.com/v1", "Widget")
GADGET = Kind("example.com/v1", "Gadget")
CONFIG_MAP = Kind("v1", "ConfigMap")
SECRET = Kind("v1", "Secret")
NAMESPACE = Kind("v1", "Namespace")
POD = Kind("v1", "Pod")


def crd(kind, *, scope="Namespaced", status=True):
    """For objects of any content."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": kind.api_version.split("/")[1], "served": True, "storage": True, "schema": schema}
    plural = f"{kind.kind.lower()}s"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": scope,
            "names": {"kind": kind.kind, "plural": plural},
            "versions": [version | ({"subresources": {"status": {}}} if status else {})],
        },
    }


WIDGET_CRD = yaml.safe_load(EXAMPLE.with_name("crd.yaml").read_text())
GADGET_CRD = crd(GADGET, scope="Cluster")


def manifest(kind, name, namespace="", *, metadata=None, **parts):
    place = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": place | (metadata or {}), **parts}


class Api:
    """Calls are in `namespace` unless they name another. `clean` removes what the test has left."""

    def __init__(self, server, namespace="default"):
        self.server = server
        self.namespace = namespace
        self.client = KubeClient(load_home(str(server.kubeconfig), None))
        self._created = []

    def install(self, *crds):
        """They are backdated, since a server holds each create for 2 s while a CRD is young."""
        for one in crds:
            with suppress(AlreadyExists):
                self.client.create(one, manager="test")
        for one in crds:
            name, spec = one["metadata"]["name"], one["spec"]
            wait_until(partial(_established, self.client, name), timeout=30, what=f"CRD {name}")
            kind = Kind(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"])
            wait_until(lambda kind=kind: self._serves(kind), timeout=30, what=f"{kind} to be served")

    def _serves(self, kind):
        try:
            self.client.list(kind)
        except NotServed:
            return False
        return True

    def create(self, kind, name, *, namespace=None, metadata=None, **parts):
        body = manifest(kind, name, namespace or self.namespace, metadata=metadata, **parts)
        self._created.append(self.client.create(body, manager="test"))
        return self._created[-1]

    def widget(self, name, size=1, **metadata):
        return self.create(WIDGET, name, metadata=metadata, spec={"size": size})

    def get(self, kind, name, *, namespace=None):
        with suppress(NotFound):
            return self.client.get(kind, namespace or self.namespace, name)
        return None

    def list(self, kind, *, namespace=None):
        return self.client.list(kind, namespace or self.namespace)

    def patch(self, kind, name, patch, *, namespace=None, subresource=""):
        where = (kind, namespace or self.namespace, name)
        return self.client.patch(*where, patch, manager="test", subresource=subresource)

    def delete(self, kind, name, *, namespace=None):
        self.client.delete(kind, namespace or self.namespace, name)

    def clean(self):
        for obj in reversed(self._created):
            self._remove(obj)
        if self.namespace != "default":  # children that stayed would wake keys in later tests
            for kind in (CONFIG_MAP, SECRET):
                for child in self.client.list(kind):
                    metadata = child["metadata"]
                    if metadata["namespace"] == self.namespace or metadata["name"].startswith(self.namespace):
                        self._remove(child)
        self.client.close()

    def _remove(self, obj):
        kind, name, namespace = kind_of(obj), obj["metadata"]["name"], obj["metadata"].get("namespace")
        with suppress(NotFound, NotServed):
            if kind == NAMESPACE:  # which nothing here would finish deleting
                self.patch(kind, name, {"metadata": {"labels": None}})
            elif self.client.delete(kind, namespace or "", name):
                self.patch(kind, name, {"metadata": {"finalizers": None}}, namespace=namespace)
