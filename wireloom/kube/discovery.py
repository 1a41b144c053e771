"""Telling a kind that a cluster lacks from a 404 that a proxy has made up.

The two replies can be the same to the byte. So a kind counts as absent only once the server has answered
with a discovery document that leaves it out.
"""

import time
from collections.abc import Callable
from typing import TypeVar

from ..model.errors import ApiError, Unreachable
from ..model.kinds import Kind
from ..model.objects import Object

T = TypeVar("T")

_SETTLING_PAUSES = (0.05, 0.25, 0.7)
# The root document in its two forms, in the order in which to ask. The first is small, and lists only API
# versions. It already lists that of a CRD which is not established yet, so the second lists each kind.
ROOT_FORMATS = (
    "application/json",
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json",
)


class StrayNotFound(ApiError):
    """A 404 that discovery contradicts. It is no NotFound, since callers take that for an absence."""


def root_path(kind: Kind) -> str:
    return "/apis" if kind.group else "/api"


def leaves_out(root: Object, kind: Kind, server: str) -> bool:
    """Whether the document at `root_path` shows that the server lacks the kind, or one of that plural."""
    match root:
        case {"versions": list(versions)}:
            return kind.api_version not in versions
        case {"groups": list(groups)}:
            served = (version["groupVersion"] for group in groups for version in group["versions"])
            return kind.api_version not in served
        case {"kind": "APIGroupDiscoveryList", "items": list(groups)}:
            return not any(
                kind.kind in ((resource.get("responseKind") or {}).get("kind"), resource.get("resource"))
                for group in groups
                if group["metadata"].get("name", "") == kind.group
                for version in group["versions"]
                if version["version"] == kind.api_version.rpartition("/")[2]
                for resource in version.get("resources") or ()
            )
    raise no_discovery(server)


def once_settled(request: Callable[[], T], deadline: float) -> T:
    """Repeat a request after a stray 404: a server contradicts itself briefly as a CRD comes or goes."""
    for pause in _SETTLING_PAUSES:
        try:
            return request()
        except StrayNotFound:
            if time.monotonic() + 2 * pause > deadline:
                raise
        time.sleep(pause)
    return request()


def no_discovery(server: str) -> Unreachable:
    return Unreachable(
        f"{server} answers with 404, or without Kubernetes' discovery documents: "
        "check the address, and any proxy in front of the API server"
    )


def stray_404(subject: object) -> StrayNotFound:
    message = f"{subject}: the answer was 404, though the cluster serves the kind: check any proxy before it"
    return StrayNotFound(message, code=404, reason="NotFound")
