"""The order in which the objects of a set are applied. They are deleted in the reverse."""

from ..builtin_kinds import is_built_in
from ..kinds import kind_of
from ..objects import Object

# What a Pod needs, or is admitted by, precedes the other built-in kinds, among which are the workloads.
_FIRST = (
    "Namespace",
    "CustomResourceDefinition",
    "ResourceQuota",
    "LimitRange",
    "NetworkPolicy",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ServiceAccount",
    "ClusterRole",
    "Role",
    "ClusterRoleBinding",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Service",
)
# These call a workload, and could keep it from being made. Custom resources follow, to be checked by them.
_LAST = ("APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_RANKS = {kind: rank for rank, kind in enumerate((*_FIRST, "", *_LAST))}


def is_custom(obj: Object) -> bool:
    return not is_built_in(kind_of(obj))


def rank_of(obj: Object) -> int:
    return len(_RANKS) if is_custom(obj) else _RANKS.get(obj["kind"], _RANKS[""])
