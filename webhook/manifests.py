"""The entries of a webhook configuration: which requests a cluster sends to a handler, and where."""

import base64
import math
from collections.abc import Collection, Iterator

from ..api.admission.handlers import HandlerSpec
from ..model import selectors
from ..model.objects import Object
from .exemptions import is_about_finalizers

_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def webhook_of(
    handler: HandlerSpec,
    *,
    plural: str,
    url: str,
    bundle: str,
    spared: Collection[str],
    finalizers: Collection[str],
) -> Object:
    """`spared` are namespaces, and `finalizers` our own on the handler's kind.

    It is spelt as a server stores it, with `scope` and no empty list, or each apply would count as a change.
    """
    kind, labels = handler.kind, list(_expressions(handler.selector))
    namespaces = [{"key": _NAMESPACE_NAME, "operator": "NotIn", "values": list(spared)}]
    if handler.namespaces:
        namespaces.append({"key": _NAMESPACE_NAME, "operator": "In", "values": list(handler.namespaces)})
    rule = {
        "apiGroups": [kind.group],
        "apiVersions": [kind.api_version.rpartition("/")[2]],
        "resources": [plural, *(f"{plural}/{one}" for one in sorted(set(handler.subresources)))],
        "operations": sorted(set(handler.operations)),
        "scope": "*",
    }
    return {
        "name": handler.webhook_name,
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": url, "caBundle": base64.b64encode(bundle.encode()).decode()},
        "rules": [rule],
        "namespaceSelector": {"matchExpressions": namespaces},
        "objectSelector": {"matchExpressions": labels} if labels else {},
        "matchConditions": [
            {"name": "unless-it-is-about-finalizers", "expression": f"!({is_about_finalizers(finalizers)})"}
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
