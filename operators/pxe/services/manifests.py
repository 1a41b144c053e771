"""A site's boot services, switched off until a machine needs them."""

from ...kit import manifests
from ...kit.manifests import Manifest, manifest
from ..dnsmasq import CONTROLLER, GROUP
from ..resources import DHCP_SERVER, FILE_SERVER, SCRIPTS, SERVER_CONFIG

_LOADERS = "/usr/lib/ipxe"  # of Debian's ipxe
_DNSMASQ_NEEDS = ["NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW", "SETGID", "SETUID", "CHOWN", "KILL"]


def site(
    namespace: str, *, host: str, interface: str, image: str, nginx_image: str, images_path: str
) -> list[Manifest]:
    """The ConfigMaps have no data, so applying this again loses no script."""
    kinds = "dnsmasqoptions", "dhcphosts", "dhcpoptions"
    rules = [manifests.allow(GROUP, ["list", "watch"], *kinds), manifests.RECORD_EVENTS]
    pinned = {"hostNetwork": True, "nodeSelector": {"kubernetes.io/hostname": host}}
    pods = {
        DHCP_SERVER: _dhcp_server(namespace, image, interface),
        FILE_SERVER: _file_server(nginx_image, images_path),
    }
    return [
        manifests.namespace(namespace, privileged=True),
        *manifests.account(DHCP_SERVER, namespace, here=rules),
        *(manifest("v1", "ConfigMap", name, namespace) for name in (SCRIPTS, SERVER_CONFIG)),
        *(
            manifests.workload(
                "Deployment", name, namespace, pinned | pod, replicas=0, strategy={"type": "Recreate"}
            )
            for name, pod in pods.items()
        ),
    ]


def _dhcp_server(namespace: str, image: str, interface: str) -> Manifest:
    for_dnsmasq = [
        f"--interface={interface}",
        "--bind-dynamic",
        "--port=0",
        "--enable-tftp",
        f"--tftp-root={_LOADERS}",
    ]
    container = {
        "name": "dnsmasq",
        "image": image,
        "command": ["wireloom", "pxe", "dnsmasq"],
        "args": [
            "--dhcp",
            f"--controller={CONTROLLER}",
            f"--watch-namespace={namespace}",
            "--",
            *for_dnsmasq,
        ],
        "securityContext": {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": _DNSMASQ_NEEDS}},
    }
    return {"serviceAccountName": DHCP_SERVER, "containers": [container]}


def _file_server(image: str, images_path: str) -> Manifest:
    """Whole volumes, since the kubelet does not refresh a subPath."""
    volumes = {
        "config": ("/etc/nginx/conf.d", {"configMap": {"name": SERVER_CONFIG}}),
        "scripts": ("/srv/ipxe", {"configMap": {"name": SCRIPTS}}),
        "images": ("/srv/images", {"hostPath": {"path": images_path, "type": "DirectoryOrCreate"}}),
    }
    mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, (path, _) in volumes.items()]
    return {
        "automountServiceAccountToken": False,
        "containers": [{"name": "nginx", "image": image, "volumeMounts": mounts}],
        "volumes": [{"name": name, **source} for name, (_, source) in volumes.items()],
    }
