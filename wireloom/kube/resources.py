"""Where a server keeps each kind."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from urllib.parse import quote, urlencode

from ..model.errors import UsageError
from ..model.kinds import Kind
from ..model.objects import Object
from .discovery import no_discovery
from .failures import not_served

PAGE_SIZE = 500


@dataclass(frozen=True)
class ApiResource:
    """A kind as a server's discovery describes it, and the URL paths of its objects."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool
    has_status: bool
    short_names: tuple[str, ...] = field(default=(), compare=False)
    verbs: tuple[str, ...] = field(default=("list", "watch"), compare=False)

    def __str__(self) -> str:
        return f"{self.kind} ({self.api_version})"

    @classmethod
    def from_discovery(cls, kind: Kind, document: Object, server: str) -> "ApiResource":
        """Find `kind` in the document at its `discovery_path`, or raise NotServed."""
        if "resources" not in document:
            raise no_discovery(server)
        entries = {entry["name"]: entry for entry in document["resources"] or ()}
        for name, entry in entries.items():
            if entry.get("kind") == kind.kind and "/" not in name:
                namespaced, short = bool(entry.get("namespaced")), tuple(entry.get("shortNames") or ())
                has_status, verbs = f"{name}/status" in entries, tuple(entry.get("verbs") or cls.verbs)
                return cls(kind.api_version, kind.kind, name, namespaced, has_status, short, verbs)
        raise not_served(kind)

    @classmethod
    def from_crd(cls, kind: Kind, crd: Object) -> "ApiResource | None":
        """As a server would describe `kind` once it had that CRD. None if the CRD does not serve it."""
        spec, names = crd["spec"], crd["spec"]["names"]
        for version in spec["versions"] if names["kind"] == kind.kind else ():
            if version.get("served") and f"{spec['group']}/{version['name']}" == kind.api_version:
                has_status = "status" in (version.get("subresources") or ())
                return cls(
                    kind.api_version, kind.kind, names["plural"], spec["scope"] == "Namespaced", has_status
                )
        return None

    def collection_path(self, namespace: str = "") -> str:
        """The objects of one namespace, or of all."""
        scope = f"/namespaces/{_segment(namespace, 'namespace')}" if namespace and self.namespaced else ""
        return f"{discovery_path(self.api_version)}{scope}/{_segment(self.plural, 'resource')}"

    def create_path(self, namespace: str) -> str:
        if self.namespaced and not namespace:
            raise UsageError(f"{self} is namespaced: give the object's namespace")
        return self.collection_path(namespace)

    def object_path(self, namespace: str, name: str, subresource: str = "") -> str:
        path = f"{self.create_path(namespace)}/{_segment(name, 'name')}"
        return f"{path}/{_segment(subresource, 'subresource')}" if subresource else path

    def typed(self, item: Object) -> Object:
        """Add the apiVersion and kind, which a server leaves out of the items of a built-in kind's list."""
        item["apiVersion"], item["kind"] = self.api_version, self.kind
        return item


def kind_named(plural: Kind, document: Object, server: str) -> Kind:
    """The kind in a discovery document whose plural `plural` has in place of a kind. Raises NotServed."""
    if "resources" not in document:
        raise no_discovery(server)
    for entry in document["resources"] or ():
        if entry["name"] == plural.kind:
            return Kind(plural.api_version, entry["kind"])
    raise not_served(plural)


def schema_among(schemas: Mapping[str, Object], api_version: str, kind: str) -> Object | None:
    """A kind's own, among the schemas of an OpenAPI document."""
    group, _, version = api_version.rpartition("/")
    wanted = {"group": group, "version": version, "kind": kind}
    return next(
        (one for one in schemas.values() if wanted in one.get("x-kubernetes-group-version-kind", ())), None
    )


def discovery_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


# Most requests repeat the parameters and namespace of an earlier one.
_query = lru_cache(maxsize=256)(urlencode)
_quoted = lru_cache(maxsize=256)(partial(quote, safe=""))


def with_query(path: str, parameters: dict[str, str]) -> str:
    """`path` and those parameters that are not empty."""
    query = _query(tuple((name, value) for name, value in parameters.items() if value))
    return f"{path}?{query}" if query else path


def _segment(text: str, what: str) -> str:
    # The server decodes %2F before it routes, so quoting would not keep a slash inside its segment.
    if not isinstance(text, str) or text in ("", ".", "..") or "/" in text:
        raise UsageError(f"{text!r} cannot be a {what}: it must be text other than '.' or '..', with no '/'")
    return _quoted(text)
