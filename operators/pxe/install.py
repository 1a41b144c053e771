"""A site's boot services, scaled to zero until a machine needs them, and the roles for importing machines."""

from ..kit import manifests, platforms
from ..kit.manifests import Manifest, manifest
from . import dnsmasq
from .decisions import file_server
from .resources import DHCP_SERVER, FILE_SERVER, GROUP, SCRIPTS, SERVER_CONFIG

_DNSMASQ_NEEDS = ["NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW", "SETGID", "SETUID", "KILL"]


def site(
    namespace: str, *, host: str, interface: str, image: str, nginx_image: str, images_path: str
) -> list[Manifest]:
    """The Secret and the ConfigMap have no data, so applying this again loses no script."""
    kinds = "dnsmasqoptions", "dhcphosts", "dhcpoptions"
    rules = [manifests.allow(dnsmasq.GROUP, ["list", "watch"], *kinds), manifests.RECORD_EVENTS]
    pinned = {"hostNetwork": True, "nodeSelector": {"kubernetes.io/hostname": host}}
    pods = {
        DHCP_SERVER: _dhcp_server(namespace, image, interface),
        FILE_SERVER: file_server.pod(nginx_image, image, images_path) | {"serviceAccountName": FILE_SERVER},
    }
    return [
        manifests.namespace(namespace, privileged=True),
        *manifests.account(DHCP_SERVER, namespace, here=rules),
        *manifests.account(FILE_SERVER, namespace),
        # No lesser constraint allows root on the host's network.
        *(one for name in pods for one in platforms.constraint_role(name, namespace, "privileged")),
        manifest("v1", "Secret", SCRIPTS, namespace),
        manifest("v1", "ConfigMap", SERVER_CONFIG, namespace),
        *(
            manifests.workload(
                "Deployment", name, namespace, pinned | pod, replicas=0, strategy={"type": "Recreate"}
            )
            for name, pod in pods.items()
        ),
    ]


def importer(namespace: str, account_namespace: str, account: str) -> list[Manifest]:
    """What `wireloom pxe import` needs. The operator itself creates no machine, so its roles lack this."""
    name, holder = "pxe-import", (account, account_namespace)
    machines = manifests.allow(GROUP, ["list", "create", "patch"], "ienodes", "pxes")
    codes = manifests.allow("", ["create", "patch"], "secrets")
    return [*manifests.role(name, "", [machines], holder), *manifests.role(name, namespace, [codes], holder)]


def _dhcp_server(namespace: str, image: str, interface: str) -> Manifest:
    for_dnsmasq = [
        f"--interface={interface}",
        "--bind-dynamic",
        "--port=0",
        "--enable-tftp",
        f"--tftp-root={file_server.LOADERS}",
    ]
    container = {
        "name": "dnsmasq",
        "image": image,
        "command": ["wireloom", "pxe", "dnsmasq"],
        "args": [
            "--dhcp",
            f"--controller={dnsmasq.CONTROLLER}",
            f"--watch-namespace={namespace}",
            "--",
            *for_dnsmasq,
        ],
        "securityContext": {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": _DNSMASQ_NEEDS}},
    }
    return {"serviceAccountName": DHCP_SERVER, "containers": [container]}
