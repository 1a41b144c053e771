"""What a cluster says of a kind beyond its discovery entry, to an account that may not read CRDs too."""

from contextlib import suppress

from ..kube.client import KubeClient
from ..kube.failures import decode
from ..kube.raw import JSON, RawRequest
from ..kube.resources import ApiResource, discovery_path, schema_among
from ..manifests.crds import schema_in
from ..model.errors import ApiError, Forbidden, NotFound, NotServed
from ..model.kinds import CRD, Kind
from ..model.objects import Object


class ServedSchemas:
    """Reads one cluster's schemas, and keeps the OpenAPI documents that it has fetched."""

    def __init__(self, client: KubeClient, timeout: float) -> None:
        self._client = client
        self._timeout = timeout
        self._documents: dict[str, Object] = {}

    def has_group(self, group: str) -> bool:
        return any(one["name"] == group for one in self._get("/apis").get("groups", ()))

    def other_versions(self, kind: Kind) -> list[str]:
        """Those in which the cluster serves a kind that it lacks in the declared one."""
        found = []
        with suppress(ApiError):
            for version in self._get(f"/apis/{kind.group}").get("versions", ()) if kind.group else ():
                with suppress(NotServed):
                    self._client.resource(Kind(version["groupVersion"], kind.kind), timeout=self._timeout)
                    found.append(version["version"])
        return found

    def schema(self, resource: ApiResource) -> Object | None:
        """From the CRD if that may be read, since OpenAPI follows it a moment later. Raises ApiError."""
        group, _, version = resource.api_version.rpartition("/")
        with suppress(Forbidden, NotFound):
            crd = self._client.get(CRD, "", f"{resource.plural}.{group}", timeout=self._timeout)
            return schema_in(crd, version)
        if resource.api_version not in self._documents:
            path = f"/openapi/v3{discovery_path(resource.api_version)}"
            self._documents[resource.api_version] = self._get(path).get("components", {}).get("schemas", {})
        return schema_among(self._documents[resource.api_version], resource.api_version, resource.kind)

    def _get(self, path: str) -> Object:
        """`KubeClient.openapi` would take one missing document for a server that is out of reach."""
        reply = self._client.send(RawRequest.parse("GET", path, None, JSON, JSON), timeout=self._timeout)
        return decode(reply.body, self._client.access.server)
