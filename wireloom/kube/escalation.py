"""What to declare when a server refuses a role or a binding that grants more than its writer holds."""

import json

from ..model.objects import Object

_REFUSAL = "is attempting to grant RBAC permissions not currently held"
# By the resource that was refused: the verb that lifts the check, and what it is needed on.
_WAIVERS = {
    "roles": ("escalate", "roles"),
    "clusterroles": ("escalate", "clusterroles"),
    "rolebindings": ("bind", "roles"),
    "clusterrolebindings": ("bind", "clusterroles"),
}


def advice(status: Object) -> str:
    """A clause for the error's message. It is empty for any other refusal."""
    match status:
        case {"message": str(message), "details": {"kind": str(refused)}} if (
            _REFUSAL in message and refused in _WAIVERS
        ):
            verb, resource = _WAIVERS[refused]
            rule = {"apiGroups": ["rbac.authorization.k8s.io"], "resources": [resource], "verbs": [verb]}
            other = ' ("clusterroles" if it binds a ClusterRole)' if refused == "rolebindings" else ""
            return (
                ": an account can grant only what it holds. Add those permissions to App(rules=), "
                f"or else {json.dumps(rule)}{other}, and apply what `wireloom rbac` prints. The server says"
            )
    return ""
