"""An admission handler, and all that is declared about it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict, get_args

from ...client.indexes import Index
from ...model import selectors
from ...model.errors import UsageError
from ...model.kinds import Kind, same_type
from ...model.names import DOMAIN, digest, shorten
from ...model.typed.resources import KindLike
from ...store.membership.registry import Member
from ..declarations import HOME, Home, why_uncallable
from .request import Operation

# A cluster cannot run, or mend itself, without writes to these.
SYSTEM_NAMESPACES = ("kube-node-lease", "kube-system")
_LONGEST_TIMEOUT = 29  # An API server waits for 30 s at most, and must get our answer before it gives up.
# A request for any other subresource carries another kind than the handler's.
_SUBRESOURCES = ("status", "ephemeralcontainers", "resize")


class HandlerOptions(TypedDict, total=False):
    """The options of `App.validate`, `App.mutate` and `App.enforce`.

    Attributes:
        name: Names it in refusals and in the log. The default is the function's name.
        operations: Some of "CREATE", "UPDATE" and "DELETE". The default is the first two.
        subresources: Also ask about writes to these, such as "status".
        reads: Kinds that it looks at, which are then cached. It may always read its own.
        clusters: HOME, or a selector on the labels of kubeconfig Secrets. The default is all.
        namespaces: Ask only about objects in these.
        labels: Ask only about objects that match this selector, before or after the write.
        failure_policy: With "Fail", the default, a write is refused if the handler gives no verdict.
            With "Ignore" it is admitted.
        timeout: Seconds within which it must answer, up to 29. The default is 5.
        optional: The operator works without it, so its rights are granted only with `--webhook-url`.
    """

    name: str
    operations: Iterable[Operation]
    subresources: Iterable[str]
    reads: Iterable[KindLike]
    clusters: str | Mapping[str, str] | Home | None
    namespaces: Sequence[str]
    labels: str | Mapping[str, str] | None
    failure_policy: Literal["Fail", "Ignore"]
    timeout: float
    optional: bool


@dataclass(eq=False, kw_only=True)
class HandlerSpec:
    """The arguments of `App.validate` or `App.mutate`, checked."""

    phase: Literal["validate", "mutate"]
    name: str
    function: Callable[..., Any]
    kind: Kind
    namespaces: tuple[str, ...]  # those that it is asked about, or none for all. It may read all of `kind`.
    reads: tuple[Kind, ...]
    declared: tuple[KindLike, ...]  # all those kinds as they were given, its own first
    operations: tuple[str, ...]
    subresources: tuple[str, ...]
    clusters: str | Home
    labels: str
    failure_policy: str
    timeout: float
    optional: bool
    secret_settings: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.search("[A-Za-z0-9]", self.name)):
            raise UsageError(f"{self.name!r} cannot name a handler: pass name= with letters or digits")
        if problem := self._problem():
            raise UsageError(f"{self}: {problem}")
        for selector in (self.labels, "" if self.clusters is HOME else self.clusters):
            selectors.parse_labels(selector)

    def __str__(self) -> str:
        return f"handler {self.name}"

    def _problem(self) -> str | None:
        if problem := why_uncallable(self.function, "ctx", "request"):
            return f"it {problem}"
        allowed = get_args(Operation)
        if not self.operations or not set(self.operations) <= set(allowed):
            return f"operations= takes some of {', '.join(allowed)}, not {list(self.operations)}"
        if self.phase == "mutate" and "DELETE" in self.operations:
            return "a DELETE stores no object to change: use @app.validate to refuse one"
        if unknown := set(self.subresources) - set(_SUBRESOURCES):
            return f"subresources= takes some of {', '.join(_SUBRESOURCES)}, not {min(unknown)!r}"
        if self.failure_policy not in ("Fail", "Ignore"):
            return f'failure_policy must be "Fail" or "Ignore", not {self.failure_policy!r}'
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout <= _LONGEST_TIMEOUT):
            return f"timeout must be above 0 and at most {_LONGEST_TIMEOUT} seconds, not {self.timeout!r}"
        if self.kind.group == "admissionregistration.k8s.io":
            return f"an API server asks no webhook about a {self.kind.kind}"
        if self.namespaces and set(self.namespaces) <= set(SYSTEM_NAMESPACES) and not self.optional:
            return f"none is asked about namespace {self.namespaces[0]}, so that it cannot lock the cluster"
        if any(one.within for one in selectors.parse_labels(self.selector)):
            return "a webhook's selector cannot compare labels with < or >: check them in the handler"
        return None

    @cached_property
    def id(self) -> str:
        """Its name and its kind, as two parts of a DNS name. No two of one phase may have the same."""
        return f"{_dns_label(self.name)}.{_dns_label(self.kind.kind)}"

    @property
    def webhook_name(self) -> str:
        """That of its entry in a webhook configuration."""
        return f"{self.id}.{DOMAIN}"

    @property
    def selector(self) -> str:
        return selectors.both(self.kind.labels, self.labels)

    def cached(self, indexes: Iterable[Index[Any]]) -> tuple[Kind, ...]:
        """Most handlers never read their own kind, and it may be large, so it takes an index to cache it."""
        is_indexed = any(same_type(index._kind, self.kind) for index in indexes)
        return (self.kind, *self.reads) if is_indexed else self.reads

    def runs_in(self, member: Member) -> bool:
        if self.clusters is HOME:
            return member.is_home
        return selectors.labels_match(self.clusters, member.labels)


def _dns_label(text: str) -> str:
    return shorten(re.sub("[^a-z0-9]+", "-", text.lower()).strip("-") or digest(text))
