"""What some platforms ask before they admit a Pod. Each of these is harmless on any other cluster."""

from typing import Literal

from .manifests import Manifest, allow, manifest, role

Constraint = Literal["nonroot-v2", "privileged"]  # OpenShift's own SecurityContextConstraints

# Rancher's webhook asks for this before a namespace gets a Pod Security label.
SET_POD_SECURITY = allow("management.cattle.io", ["updatepsa"], "projects")


def use_constraint(constraint: Constraint) -> Manifest:
    """The rule for OpenShift. A Pod's own account may have it, or else whoever makes or enters the Pod."""
    rule = allow("security.openshift.io", ["use"], "securitycontextconstraints")
    return rule | {"resourceNames": [constraint]}


def constraint_role(account: str, namespace: str, constraint: Constraint) -> list[Manifest]:
    """Lets OpenShift admit the Pods that run as this account."""
    return role(f"{account}-scc", namespace, [use_constraint(constraint)], (account, namespace))


def priority_quota(name: str, namespace: str, priority_class: str) -> Manifest:
    """GKE admits a system class only where a quota names it. This has no amounts, so it limits nothing."""
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": [priority_class]}
    spec = {"scopeSelector": {"matchExpressions": [scope]}}
    return manifest("v1", "ResourceQuota", name, namespace, spec=spec)


def full_image_name(image: str) -> str:
    """The name as Docker and containerd read it. CRI-O refuses a short one, or looks in other registries."""
    first, slash, _ = image.partition("/")
    if not slash:
        return f"docker.io/library/{image}"
    is_registry = "." in first or ":" in first or first == "localhost" or first != first.lower()
    return image if is_registry else f"docker.io/{image}"
