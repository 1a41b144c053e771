"""What KNE and a kubelet would write."""

from support.api import CONFIG_MAP, POD
from support.deployed import manifest

from wireloom import Kind

SRLINUX = Kind("kne.srlinux.dev/v1", "Srlinux")


def create_node(client, name, namespace="default", *, file=None, config=None, **spec):
    config = dict(config or {})
    if file is not None:
        client.create(manifest(CONFIG_MAP, f"{name}-config", namespace, data={"config.cli": "set / system"}))
        config |= {"config_data_present": True, "config_file": file}
    labels = {"app": name, "topo": namespace}
    return client.create(manifest(SRLINUX, name, namespace, labels=labels, spec={"config": config, **spec}))


def run_pod(client, name, address, namespace="default", *, restarts=0, ready=True):
    container = {"name": name, "ready": ready, "restartCount": restarts, "image": "srlinux", "imageID": ""}
    status = {"phase": "Running", "podIP": address, "podIPs": None, "containerStatuses": [container]}
    return client.patch_status(client.get(POD, name, namespace=namespace), status)


def status(client, name, namespace="default"):
    return client.get(SRLINUX, name, namespace=namespace).get("status", {})


def phase(client, name, namespace="default"):
    return status(client, name, namespace).get("startup-config", {}).get("phase")
