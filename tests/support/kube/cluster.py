"""A namespace and a custom kind of one's own on a shared API server."""

import asyncio
import secrets
from contextlib import contextmanager, suppress

from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import Trust, parse_untrusted
from wireloom.kube.stream import StreamClient
from wireloom.local import wait_until
from wireloom.model.errors import NotServed
from wireloom.model.kinds import Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
NAMESPACE = Kind("v1", "Namespace")
SECRET = Kind("v1", "Secret")


def access_to(server, user="admin"):
    return parse_untrusted(server.kubeconfig_for(user).encode(), Trust())


def unique():
    return f"kube-test-{secrets.token_hex(4)}"


def manifest(kind, namespace, name, metadata=None, **body):
    metadata = {"name": name, "namespace": namespace, **(metadata or {})}
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **body}


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


@contextmanager
def own_namespace(client):
    name = unique()
    client.create(manifest(NAMESPACE, "", name), manager="test")
    yield name
    for kind in (CONFIG_MAP, SECRET, Kind("v1", "ResourceQuota"), Kind("v1", "Pod")):
        for leftover in names(client.list(kind, name)):  # no controller empties a deleted namespace
            client.delete(kind, name, leftover)
    client.delete(NAMESPACE, "", name)


def new_kind():
    return Kind(f"{unique()}.wireloom.test/v1", "Gadget")


@contextmanager
def installed(client, kind, *, status=True):
    name = f"gadgets.{kind.group}"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}} if status else {},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
    }
    spec = {"group": kind.group, "scope": "Namespaced", "names": {"kind": kind.kind, "plural": "gadgets"}}
    client.create(manifest(CRD, "", name, spec={**spec, "versions": [version]}), manager="test")

    def served():
        with suppress(NotServed):
            return client.list(kind) == []

    wait_until(served, timeout=30, what="the CRD to be served")
    yield kind
    client.delete(CRD, "", name)


def streaming(access, use, **options):
    """The result of `await use(client)` on a StreamClient."""

    async def main():
        async with StreamClient(access, **options) as client, asyncio.timeout(30):
            return await use(client)

    return asyncio.run(main())


def blocking_version(access):
    with KubeClient(access) as client:
        return client.version()


def streaming_version(access):
    return streaming(access, StreamClient.version)


# The two clients have HTTP stacks of their own, so whatever concerns connections is tried on both.
BOTH_CLIENTS = [blocking_version, streaming_version]
