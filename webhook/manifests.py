"""The entries of a webhook configuration: which requests a cluster sends to a handler, and which never."""

import base64
import math
from collections.abc import Collection, Iterator
from contextlib import suppress

from ..api.admission.handlers import SYSTEM_NAMESPACES, HandlerSpec
from ..fleet.lease_notes import USUAL_NAMESPACE, lease_namespace
from ..kube.config.home import SERVICE_ACCOUNT
from ..model import selectors
from ..model.names import DOMAIN
from ..model.objects import Object
from ..settings import FleetSettings

_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def _same_keys(path: str, unless: str) -> str:
    """CEL for: both objects have the same map at `path`, apart from the keys `k` for which `unless` holds."""
    new, old = (
        f"(has({one}{path}) ? {one}{path} : {{}})" if path else one for one in ("object", "oldObject")
    )
    loses_none = f"{old}.all(k, {unless} || k in {new})"
    return f"{new}.all(k, {unless} || (k in {old} && {new}[k] == {old}[k])) && {loses_none}"


def _list_of(obj: str, field: str) -> str:
    return f"(has({obj}.metadata.{field}) ? {obj}.metadata.{field} : [])"


_OLD_FINALIZERS, _NEW_FINALIZERS = _list_of("oldObject", "finalizers"), _list_of("object", "finalizers")
# The API server works this out itself, so it holds while the webhook is dead. Unless the object is being
# deleted anyway, the write may change nothing else, or any edit could pass along with a finalizer's removal.
_CHANGES_NOTHING_ELSE = " && ".join(
    [
        f"{_NEW_FINALIZERS}.all(f, f in {_OLD_FINALIZERS})",
        f"{_list_of('object', 'ownerReferences')} == {_list_of('oldObject', 'ownerReferences')}",
        _same_keys("", "k == 'metadata'"),
        _same_keys(".metadata.labels", "false"),
        _same_keys(".metadata.annotations", f"k.startsWith('{DOMAIN}/')"),
    ]
)
_REMOVES_A_FINALIZER = (
    f"request.operation == 'UPDATE' && {_OLD_FINALIZERS}.exists(f, !(f in {_NEW_FINALIZERS}))"
    f" && (has(oldObject.metadata.deletionTimestamp) || ({_CHANGES_NOTHING_ELSE}))"
)


def spared_namespaces(settings: FleetSettings, *, at_home: bool) -> list[str]:
    """Those that no handler is asked about. Our own are where our account, our Leases and our Pods are."""
    spared = {*SYSTEM_NAMESPACES, USUAL_NAMESPACE}
    if at_home:
        spared.add(lease_namespace(settings))
        with suppress(OSError):
            spared.add((SERVICE_ACCOUNT / "namespace").read_text().strip())
    return sorted(spared)


def webhook_of(
    handler: HandlerSpec, *, plural: str, url: str, bundle: str, spared: Collection[str]
) -> Object:
    """With an empty `bundle`, the API server trusts its system's authorities."""
    kind = handler.kind
    namespaces = [{"key": _NAMESPACE_NAME, "operator": "NotIn", "values": list(spared)}]
    if handler.namespaces:
        namespaces.append({"key": _NAMESPACE_NAME, "operator": "In", "values": list(handler.namespaces)})
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.api_version.rpartition("/")[2]],
        "resources": [plural, *(f"{plural}/{one}" for one in sorted(set(handler.subresources)))],
        "operations": sorted(set(handler.operations)),
    }
    trust = {"caBundle": base64.b64encode(bundle.encode()).decode()} if bundle else {}
    return {
        "name": f"{handler.id}.{DOMAIN}",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url, **trust},
        "rules": [rule],
        "namespaceSelector": {"matchExpressions": namespaces},
        "objectSelector": {"matchExpressions": list(_expressions(handler.selector))},
        "matchConditions": [
            {"name": "unless-it-removes-a-finalizer", "expression": f"!({_REMOVES_A_FINALIZER})"}
        ],
        "failurePolicy": handler.failure_policy,
        "sideEffects": "NoneOnDryRun",
        "timeoutSeconds": math.ceil(handler.timeout) + 1,  # Our own answer to a timeout names the handler.
    }


def _expressions(selector: str) -> Iterator[Object]:
    for one in selectors.parse_labels(selector):
        if one.values is None:
            yield {"key": one.key, "operator": "Exists" if one.wanted else "DoesNotExist"}
        else:
            yield {"key": one.key, "operator": "In" if one.wanted else "NotIn", "values": sorted(one.values)}
