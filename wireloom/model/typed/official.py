"""The models of the official `kubernetes` package, such as V1ConfigMap, read without importing it."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from ..errors import UsageError
from ..objects import Object, trimmed

if TYPE_CHECKING:
    from typing_extensions import TypeIs

_PACKAGES = ("kubernetes.", "kubernetes_asyncio.")
_CLASS_NAME = re.compile(r"(?P<group>[A-Z][a-z]+)?(?P<version>V\d+(?:(?:alpha|beta)\d+)?)(?P<kind>\w+)")
# A class's name has its version and kind, but its group only if another group has that kind too.
_KINDS = {
    "": "Binding ConfigMap Endpoints LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod "
    "PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount CoreEvent",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle PodCertificateRequest",
    "coordination.k8s.io": "Lease LeaseCandidate",
    "discovery.k8s.io": "EndpointSlice",
    "events.k8s.io": "EventsEvent",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "networking.k8s.io": "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodDisruptionBudget",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceClaim ResourceResourceClaim "
    "ResourceClaimTemplate ResourcePoolStatusRequest ResourceSlice",
    "scheduling.k8s.io": "CompositePodGroup PodGroup PriorityClass Workload",
    "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment "
    "VolumeAttributesClass",
    "storagemigration.k8s.io": "StorageVersionMigration",
}
_GROUPS = {kind: group for group, kinds in _KINDS.items() for kind in kinds.split()}


class OfficialModel(Protocol):
    """A model of the `kubernetes` package or of `kubernetes_asyncio`."""

    attribute_map: ClassVar[dict[str, str]]


def is_model(value: object) -> "TypeIs[OfficialModel]":
    cls: type = type(value)
    return _generated_class(cls) is not None


def plain(value: Any) -> Any:
    """`value` with dicts in place of models. As in the package, a field that is None is left out."""
    if is_model(value):
        fields = ((key, getattr(value, name)) for name, key in value.attribute_map.items())
        return {key: plain(part) for key, part in fields if part is not None}
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


def as_object(model: OfficialModel) -> Object:
    """With the apiVersion and kind that its class implies, and without what our own reads leave out."""
    obj: Object = _implied_type(model) | plain(model)
    if not (obj.get("apiVersion") and obj.get("kind")):
        name = type(model).__name__
        if "api_version" not in model.attribute_map:
            raise UsageError(f"a {name} is only a part of an object: pass the whole one")
        raise UsageError(f"a {name} does not tell its API group: give it api_version= and kind=")
    return trimmed(obj) if "metadata" in obj else obj


def _implied_type(model: OfficialModel) -> Object:
    found = _CLASS_NAME.fullmatch(getattr(_generated_class(type(model)), "__name__", ""))
    if not (found and "api_version" in model.attribute_map):
        return {}
    if (group := _GROUPS.get((found["group"] or "") + found["kind"])) is None:
        return {}
    return {"apiVersion": f"{group}/{found['version'].lower()}".lstrip("/"), "kind": found["kind"]}


@lru_cache(maxsize=2048)
def _generated_class(cls: type) -> type | None:
    """The package's own class, from which an operator may have derived `cls`."""
    generated = (one for one in cls.__mro__ if one.__module__.startswith(_PACKAGES))
    return next((one for one in generated if "attribute_map" in vars(one)), None)
