"""One API server that admits only what GKE, OpenShift and Rancher all would, and pulls no short name.

The rules for quotas and owner references are Kubernetes's own plugins, set as those platforms set them.
The others are policies that stand in for the platforms' code, and judge only what our Pods ask for.
"""

import json

from support.deployed import manifest
from support.installation import eventually

from wireloom import ApiError, Client, Kind
from wireloom.kube.client import KubeClient
from wireloom.kube.config.kubeconfig import load_home
from wireloom.local import ApiServer

_POLICY, _BINDING = (
    Kind("admissionregistration.k8s.io/v1", f"ValidatingAdmissionPolicy{end}") for end in ("", "Binding")
)
_SYSTEM_CLASSES = ["system-node-critical", "system-cluster-critical"]
_GKE = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "ResourceQuotaConfiguration",
    "limitedResources": [
        {
            "resource": "pods",
            "matchScopes": [{"scopeName": "PriorityClass", "operator": "In", "values": _SYSTEM_CLASSES}],
        }
    ],
}


def _may_use(constraint):
    """As on OpenShift, either the request's user or the Pod's account may have the right."""
    check = f"""group('security.openshift.io').resource('securitycontextconstraints')
        .namespace(request.namespace).name('{constraint}').check('use').allowed()"""
    return f"authorizer.{check} || authorizer.serviceAccount(request.namespace, variables.account).{check}"


_POD_FACTS = {
    "containers": "object.spec.containers + object.spec.?initContainers.orValue([])",
    "users": "(variables.containers + [object.spec]).map(one, one.?securityContext.?runAsUser.orValue(-1))",
    "hasOwnIds": "variables.users.exists(id, id >= 0) || object.spec.?securityContext.?fsGroup.hasValue()",
    "isOnHost": "object.spec.?hostNetwork.orValue(false)",
    "isConfined": """
        !object.spec.?hostPID.orValue(false) && !(0 in variables.users)
        && object.spec.?volumes.orValue([]).all(one, !has(one.hostPath))
        && variables.containers.all(one, !one.?securityContext.?privileged.orValue(false)
            && one.?securityContext.?capabilities.?add.orValue([]).all(name, name == 'NET_BIND_SERVICE'))""",
    "account": "object.spec.?serviceAccountName.orValue('default')",
    "mayBePrivileged": _may_use("privileged"),
    "mayChooseIds": _may_use("nonroot-v2"),
    "mayBeOnHost": _may_use("hostnetwork-v2"),
}
_CONSTRAINTS = """
    variables.mayBePrivileged || variables.isConfined && (variables.isOnHost
        ? !variables.hasOwnIds && variables.mayBeOnHost
        : !variables.hasOwnIds || variables.mayChooseIds)"""
_FULL_NAMES = """(object.spec.containers + object.spec.?initContainers.orValue([]))
    .all(one, one.image.matches('^(localhost|[^/]*[.:][^/]*)/'))"""
_RANCHER = """
    !object.metadata.?labels.orValue({}).exists(name, name.startsWith('pod-security.kubernetes.io/'))
    || authorizer.group('management.cattle.io').resource('projects').check('updatepsa').allowed()"""


def strict_server(etcd, folder):
    plugins = [{"name": "ResourceQuota", "configuration": _GKE}]
    config = {"apiVersion": _GKE["apiVersion"], "kind": "AdmissionConfiguration", "plugins": plugins}
    (file := folder / "admission.json").write_text(json.dumps(config))
    flags = (
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        f"--admission-control-config-file={file}",
    )
    return ApiServer(etcd, "strict", flags)


def install_policies(server):
    """The user "limited" then stands in for the controllers that make Pods, and may use no constraint."""
    rbac = "rbac.authorization.k8s.io"
    (server.folder / "limited").write_text(server.kubeconfig_for("limited"))
    with Client(server.kubeconfig) as admin:
        rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}]
        admin.create(manifest(Kind(f"{rbac}/v1", "ClusterRole"), "pod-maker", "", rules=rules))
        admin.create(
            manifest(
                Kind(f"{rbac}/v1", "ClusterRoleBinding"),
                "pod-maker",
                "",
                roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": "pod-maker"},
                subjects=[{"kind": "User", "name": "limited"}],
            )
        )
        _policy(admin, "rancher.cattle.io.namespaces", "namespaces", _RANCHER, "Unauthorized")
        _policy(admin, "openshift", "pods", _CONSTRAINTS, "no constraint admits it", _POD_FACTS)
        _policy(admin, "cri-o", "pods", _FULL_NAMES, "it has a short name")
    last = {"containers": [{"name": "main", "image": "short"}]}
    eventually(lambda: "short name" in refusal(server, "default", last))


def refusal(server, namespace, spec):
    """Why a controller could not make this Pod, or nothing if it could."""
    with KubeClient(load_home(str(server.folder / "limited"), None)) as api:
        try:
            api.create(
                manifest(Kind("v1", "Pod"), "trial", namespace, spec=spec), manager="test", dry_run=True
            )
        except ApiError as error:
            return str(error)
    return ""


def _policy(admin, name, resource, expression, message, variables=None):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": [resource],
        "operations": ["CREATE", "UPDATE"],
    }
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "not-the-test", "expression": "request.userInfo.username != 'admin'"}],
        "variables": [{"name": key, "expression": text} for key, text in (variables or {}).items()],
        "validations": [{"expression": expression, "message": message, "reason": "Forbidden"}],
    }
    admin.create(manifest(_POLICY, name, "", spec=spec))
    admin.create(manifest(_BINDING, name, "", spec={"policyName": name, "validationActions": ["Deny"]}))
