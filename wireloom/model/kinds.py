"""Kinds of Kubernetes objects, and how far each is watched."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar

from . import selectors
from .errors import UsageError

_API_VERSION = re.compile(r"([a-z0-9.-]+/)?[a-z][a-z0-9]*")
_KIND = re.compile(r"[A-Za-z][A-Za-z0-9-]*")
NO_FIELD = "-"  # As its only secret field, this keeps a kind out of Redis and redacts nothing.
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Kind:
    """A kind of object, such as `Kind("apps/v1", "Deployment")`. Reading it yields plain dicts.

    `namespaces`, `labels` and `fields` narrow what is watched and cached. A `sensitive` kind keeps
    all but its metadata out of Redis; Secrets always are. Its values are also blanked in errors and Events.
    `secret_fields`, such as `["status.password"]`, make a kind sensitive and blank only those.
    `metadata_only` keeps its bodies out of Redis and of plans in the same way, and blanks nothing.
    `plural` is for `wireloom rbac`, which asks no cluster and would guess an irregular one wrong.

    In `owns=`, `Kind.ANY` stands for kinds that are known only at run time. It watches only the
    controller's children, and grants no permission: `App(rules=)` does.
    """

    ANY: ClassVar["Kind"]

    api_version: str
    kind: str
    _: KW_ONLY
    namespaces: Sequence[str] = ()
    labels: str = ""
    fields: str = ""
    sensitive: bool = False
    secret_fields: Sequence[str] = ()
    metadata_only: InitVar[bool] = False
    plural: str = field(default="", compare=False, repr=False)

    def __post_init__(self, metadata_only: bool) -> None:
        if not (_API_VERSION.fullmatch(self.api_version) and _KIND.fullmatch(self.kind)):
            raise UsageError(
                f"Kind({self.api_version!r}, {self.kind!r}) is not an API version and a kind: "
                'write them like Kind("apps/v1", "Deployment")'
            )
        if self.plural and not _DNS_LABEL.fullmatch(self.plural):
            raise UsageError(f"{self.plural!r} cannot be the plural of {self}: write it in lower case")
        object.__setattr__(self, "namespaces", namespace_names(self.namespaces))
        object.__setattr__(self, "labels", selectors.selector_text(self.labels))
        paths = (self.secret_fields,) if isinstance(self.secret_fields, str) else tuple(self.secret_fields)
        if metadata_only and not (self.sensitive or paths):
            paths = (NO_FIELD,)
        is_secret = (self.group, self.kind) == ("", "Secret")
        object.__setattr__(self, "secret_fields", () if is_secret else paths)
        object.__setattr__(self, "sensitive", self.sensitive or is_secret or bool(paths))
        selectors.parse_labels(self.labels)
        selectors.parse_fields(self.fields)

    def __str__(self) -> str:
        return f"{self.kind} ({self.api_version})"

    @property
    def group(self) -> str:
        """The API group; empty for the core group."""
        return self.api_version.rpartition("/")[0]


def kind_of(obj: Mapping[str, Any]) -> Kind:
    """The kind that an object or manifest names."""
    if not isinstance(obj, Mapping) or not obj.get("apiVersion") or not obj.get("kind"):
        raise UsageError("an object must be a dict with apiVersion, kind and metadata")
    return _plain_kind(str(obj["apiVersion"]), str(obj["kind"]))


_plain_kind = lru_cache(maxsize=1024)(Kind)


def same_type(one: Kind, other: Kind) -> bool:
    """Whether two kinds name the same objects in the same version, however each is narrowed."""
    return one.kind == other.kind and one.api_version == other.api_version


def only_name(kind: Kind) -> list[str]:
    """The name that a kind is narrowed to, if any. It is the one selector that RBAC knows."""
    return re.findall(r"^metadata\.name==?([^,=\\]+)$", kind.fields)


def without_selectors(kind: Kind) -> Kind:
    """The widest form of a kind that its roles allow. No object can change its namespace or its name."""
    return replace(kind, labels="", fields=kind.fields if only_name(kind) else "")


def namespace_names(namespaces: str | Sequence[str]) -> tuple[str, ...]:
    names = {namespaces} if isinstance(namespaces, str) else set(namespaces)
    for name in names:
        if not _DNS_LABEL.fullmatch(name):
            raise UsageError(f"{name!r} is not a namespace name: use lower-case letters, digits and '-'")
    return tuple(sorted(names))


Kind.ANY = Kind("any.wireloom.io/v1", "Any")
NAMESPACE = Kind("v1", "Namespace")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")


def type_name(kind: Kind) -> str:
    return f"{kind.api_version}/{kind.kind}"
