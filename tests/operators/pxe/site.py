"""An edge site, as its administrator sets it up."""

import base64

from support.api import CONFIG_MAP, SECRET
from support.deployed import manifest, printed

from wireloom import Condition, Kind

PXE, IE_NODE = (Kind("dsds.edge.ncr.com/v1", kind) for kind in ("PXE", "IENode"))
HOSTS, OPTIONS, SETTINGS = (
    Kind("dnsmasq.kvaps.cf/v1beta1", kind) for kind in ("DhcpHosts", "DhcpOptions", "DnsmasqOptions")
)
NODE, DEPLOYMENT = Kind("v1", "Node"), Kind("apps/v1", "Deployment")
BOOT = {
    "server-ip": "192.0.2.10",
    "subnet": "192.0.2.0/24",
    "kernel-url": "/images/kernel",
    "initrd-url": "/images/initrd",
}
CODE = "one-time/Code+4711"


def manifests(*flags):
    return printed("pxe", "manifests", "--host=server", "--interface=boot0", "--image=none", *flags)


def install(client, **boot):
    for one in manifests("--no-operator"):
        client.apply(one)
    client.apply(manifest(CONFIG_MAP, "boot-options", "pxe", data=BOOT | boot))


def add_machine(client, name, number=21, *, code=CODE, pxe=None, **spec):
    spec = {"macAddress": f"52:54:00:12:34:{number:02X}", "ipAddress": f"192.0.2.{number}", **spec}
    client.create(manifest(IE_NODE, name, "", spec=spec))
    if code is not None:
        client.create(manifest(SECRET, name, "pxe", stringData={"activation-code": code}))
    return client.create(manifest(PXE, name, "", spec=pxe or {}))


def get(client, kind, name):
    return client.get(kind, name, namespace="pxe")


def condition(client, name, type="Ready"):
    return Condition.of(client.get(PXE, name), type)


def scripts(client):
    data = get(client, SECRET, "ipxe-files").get("data", {})
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def add_node(client, name, *addresses):
    node = client.create(manifest(NODE, name, ""))
    return client.patch_status(
        node, {"addresses": [{"type": "InternalIP", "address": one} for one in addresses]}
    )


def replicas(client):
    return [
        get(client, DEPLOYMENT, name)["spec"]["replicas"]
        for name in ("dnsmasq-controller", "static-file-server")
    ]


def generated(client):
    objects = (one for kind in (HOSTS, OPTIONS, SETTINGS) for one in client.list(kind))
    return [*scripts(client), *(f"{one['kind']}/{one['metadata']['name']}" for one in objects)]
