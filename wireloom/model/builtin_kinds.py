"""What can be told of a kind without asking a cluster."""

import re

from .kinds import Kind
from .typed.resources import KindLike, as_kind

_IRREGULAR = {
    ("", "Endpoints"): "endpoints",
    ("metrics.k8s.io", "NodeMetrics"): "nodes",
    ("metrics.k8s.io", "PodMetrics"): "pods",
}
_CLUSTER_SCOPED = {
    "": ("Namespace", "Node", "PersistentVolume"),
    "admissionregistration.k8s.io": ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
    "apiextensions.k8s.io": ("CustomResourceDefinition",),
    "apiregistration.k8s.io": ("APIService",),
    "certificates.k8s.io": ("CertificateSigningRequest",),
    "networking.k8s.io": ("IngressClass", "IPAddress", "ServiceCIDR"),
    "node.k8s.io": ("RuntimeClass",),
    "rbac.authorization.k8s.io": ("ClusterRole", "ClusterRoleBinding"),
    "scheduling.k8s.io": ("PriorityClass",),
    "storage.k8s.io": ("CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"),
}


def plural_of(kind: Kind) -> str:
    if known := kind.plural or _IRREGULAR.get((kind.group, kind.kind)):
        return known
    singular = kind.kind.lower()
    if re.search(r"[^aeiou]y$", singular):
        return f"{singular[:-1]}ies"
    return singular + ("es" if singular.endswith(("s", "x", "z", "ch", "sh")) else "s")


def is_built_in(kind: Kind) -> bool:
    """Whether its group is Kubernetes' own, or reserved for it."""
    return "." not in kind.group or f".{kind.group}".endswith((".k8s.io", ".kubernetes.io"))


def is_cluster_scoped(declared: KindLike) -> bool:
    """False where that is not known."""
    kind = as_kind(declared)
    says_so = not isinstance(declared, Kind) and declared.__wireloom_definition__.scope == "Cluster"
    return says_so or kind.kind in _CLUSTER_SCOPED.get(kind.group, ())
