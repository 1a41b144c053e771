"""The file server's Pod, which has each kind of file in a volume of its own."""

from ...kit.manifests import Manifest
from ..resources import SCRIPTS, SERVER_CONFIG

LOADERS = "/usr/lib/ipxe"  # where Debian's ipxe package puts them

# Some loaders are links to files elsewhere. Other links lead nowhere, which would fail a plain `cp -RL`.
_COPY = 'cd "$0" && find -L . -type f -exec cp --parents -t "$1" {} +'
_LOADERS_VOLUME = {"name": "loaders", "emptyDir": {}}
_LOADERS_MOUNT = {"name": "loaders", "mountPath": "/srv/loaders"}


def pod(nginx_image: str, loaders_image: str, images_path: str) -> Manifest:
    """Each volume is mounted whole, since the kubelet does not refresh a subPath."""
    volumes = {
        "config": ("/etc/nginx/conf.d", {"configMap": {"name": SERVER_CONFIG}}),
        "scripts": ("/srv/ipxe", {"secret": {"secretName": SCRIPTS}}),
        "images": ("/srv/images", {"hostPath": {"path": images_path, "type": "DirectoryOrCreate"}}),
    }
    mounts = [{"name": name, "mountPath": path, "readOnly": True} for name, (path, _) in volumes.items()]
    bare = {
        "automountServiceAccountToken": False,
        "containers": [{"name": "nginx", "image": nginx_image, "volumeMounts": mounts}],
        "volumes": [{"name": name, **source} for name, (_, source) in volumes.items()],
    }
    return with_loaders(bare, loaders_image)


def with_loaders(spec: Manifest, image: str) -> Manifest:
    """UEFI HTTP boot fetches its loader from nginx, whose image has none, so they are copied from `image`."""
    copier = {
        "name": "loaders",
        "image": image,
        "command": ["sh", "-c", _COPY, LOADERS, _LOADERS_MOUNT["mountPath"]],
        "volumeMounts": [_LOADERS_MOUNT],
    }
    nginx, *others = spec["containers"]
    mounts = [*nginx.get("volumeMounts", ()), _LOADERS_MOUNT | {"readOnly": True}]
    return spec | {
        "initContainers": [*spec.get("initContainers", ()), copier],
        "containers": [nginx | {"volumeMounts": mounts}, *others],
        "volumes": [*spec["volumes"], _LOADERS_VOLUME],
    }
