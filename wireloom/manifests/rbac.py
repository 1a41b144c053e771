"""From permissions to the roles and bindings that grant just those."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, product

from ..api.rules import STANDARD_VERBS
from ..model.objects import Object
from ..reconcile.finalizers.clean_up_binding import BOUND_IN, SUFFIX
from .permissions import NON_RESOURCE, Permission

_GROUP = "rbac.authorization.k8s.io"


def manifests(permissions: Iterable[Permission], *, role: str, namespace: str, account: str) -> list[Object]:
    """The service account with its namespace, and a role and a binding for each place with permissions."""
    essential = _essential(asked := set(permissions))
    subject = {"kind": "ServiceAccount", "name": account, "namespace": namespace}
    objects = [
        _manifest("v1", "Namespace", "", namespace),
        _manifest("v1", "ServiceAccount", namespace, account),
    ]
    for place, granted in groupby(essential, key=lambda one: one.namespace):
        kind = "Role" if place else "ClusterRole"
        binding = {"roleRef": {"apiGroup": _GROUP, "kind": kind, "name": role}, "subjects": [subject]}
        objects.append(_manifest(f"{_GROUP}/v1", kind, place, role) | {"rules": list(_rules(granted))})
        objects.append(_manifest(f"{_GROUP}/v1", f"{kind}Binding", place, role) | binding)
    # Deleting the account's own namespace ends the installation, whatever binding is left.
    for one in sorted(one for one in asked if _is_clean_up(one) and one.namespace != namespace):
        objects += _clean_up(one, essential, subject)
    return objects


def _is_clean_up(permission: Permission) -> bool:
    return (
        bool(permission.namespace)
        and permission.resource == "rolebindings"
        and permission.name.endswith(SUFFIX)
        and permission.verb == "get"
    )


def _clean_up(binding: Permission, permissions: Iterable[Permission], subject: Object) -> list[Object]:
    """One namespace's rules as a ClusterRole, which outlasts the namespace and is bound there alone."""
    place, name = binding.namespace, f"{binding.name}-{binding.namespace}"
    granted = {one for one in permissions if one.namespace == place} | {
        binding,
        dataclasses.replace(binding, verb="patch"),
    }
    role = _manifest(f"{_GROUP}/v1", "ClusterRole", "", name)
    role["rules"] = list(_rules(_essential(granted)))
    role["metadata"]["labels"] = {BOUND_IN: place}
    link = {"roleRef": {"apiGroup": _GROUP, "kind": "ClusterRole", "name": name}, "subjects": [subject]}
    return [role, _manifest(f"{_GROUP}/v1", "RoleBinding", place, binding.name) | link]


def _manifest(api_version: str, kind: str, namespace: str, name: str) -> Object:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _essential(permissions: set[Permission]) -> list[Permission]:
    """In order, and without those that a wider one covers."""

    def wider(one: Permission) -> set[Permission]:
        places = product(["", one.namespace], ["", one.name])
        return {dataclasses.replace(one, namespace=place, name=name) for place, name in places} - {one}

    return sorted(one for one in permissions if not wider(one) & permissions)


def _rules(permissions: Iterable[Permission]) -> Iterator[Object]:
    """One for each resource, or for the names of it that share their verbs."""
    for (group, resource), of_resource in groupby(permissions, key=lambda one: (one.group, one.resource)):
        names_by_verbs = defaultdict(list)
        for name, of_name in groupby(of_resource, key=lambda one: one.name):
            names_by_verbs[_in_usual_order({one.verb for one in of_name})].append(name)
        is_url = group == NON_RESOURCE
        target = (
            {"nonResourceURLs": [resource]} if is_url else {"apiGroups": [group], "resources": [resource]}
        )
        for verbs, names in names_by_verbs.items():
            limit = {"resourceNames": names} if any(names) else {}
            yield {**target, **limit, "verbs": list(verbs)}


def _in_usual_order(verbs: set[str]) -> tuple[str, ...]:
    return (*(verb for verb in STANDARD_VERBS if verb in verbs), *sorted(verbs.difference(STANDARD_VERBS)))
