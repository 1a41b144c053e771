"""A node's plain Pod, and the ConfigMap of its files.

A node's digest is made of these, so a field that is added for every node belongs in the renderer.
"""

import math
import re

from ...kit.manifests import Manifest, given, manifest
from ...kit.names import digest
from ...kit.quantities import Amount
from ..resources import File
from ..topology.checks import PULL_POLICIES
from ..topology.files import startup_configs
from ..topology.model import Bind, Node
from ..topology.schema import Dns, Healthcheck, NodeSettings
from . import names

CONTAINER = "node"


def limited(node: Node) -> list[str]:
    """The resources that the topology gives an amount of. Under containerlab, that amount is a limit."""
    return [resource for resource in ("cpu", "memory") if getattr(node.settings, resource)]


def config_map(node: Node, namespace: str) -> Manifest | None:
    files = {_key(bind, path): file for bind in node.binds for path, file in bind.files.items()}
    if node.startup_config:
        files[config_file(node)] = File(path="", text=node.startup_config)
    if not files:
        return None
    data = {key: file.text for key, file in files.items() if not file.base64}
    binary = {key: file.base64 for key, file in files.items() if file.base64}
    return manifest(
        "v1", "ConfigMap", names.config_map(node), namespace, **given(data=data, binaryData=binary)
    )


def pod(node: Node, namespace: str) -> Manifest:
    settings, requests = node.settings, quantities(node.needs)
    limits = {resource: requests[resource] for resource in limited(node)}
    container = given(
        name=CONTAINER,
        image=settings.image,
        imagePullPolicy=PULL_POLICIES[settings.image_pull_policy.lower()],
        command=list(map(literal, settings.entrypoint)),
        args=list(map(literal, settings.cmd)),
        env=[{"name": name, "value": literal(value)} for name, value in sorted(settings.env.items())],
        resources=given(requests=requests, limits=limits),
        securityContext=_rights(settings),
        readinessProbe=settings.healthcheck and _probe(settings.healthcheck),
        volumeMounts=[_mount(bind) for bind in node.binds],
        stdin=True,  # as under containerlab, an image whose command is a shell keeps running
        tty=True,
    )
    spec = {
        "containers": [container],
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        **given(volumes=[_volume(node, bind) for bind in node.binds]),
        **(_resolver(settings.dns) if settings.dns else {}),
    }
    return manifest("v1", "Pod", node.pod, namespace, spec=spec)


def _rights(settings: NodeSettings) -> Manifest:
    ids = dict(zip(("runAsUser", "runAsGroup"), map(int, re.findall("[0-9]+", settings.user)), strict=False))
    if settings.privileged:
        return {"privileged": True, **ids}
    added = {"NET_ADMIN", "NET_RAW", *(name.upper().removeprefix("CAP_") for name in settings.cap_add)}
    return {"capabilities": {"add": sorted(added)}, **ids}


def _probe(check: Healthcheck) -> Manifest:
    form, *words = map(literal, check.test)
    return given(
        exec={"command": ["/bin/sh", "-c", " ".join(words)] if form == "CMD-SHELL" else words},
        initialDelaySeconds=min(check.start_period, check.interval),  # Docker does not wait it out either
        periodSeconds=check.interval,
        timeoutSeconds=check.timeout,
        failureThreshold=check.retries,
    )


def _resolver(dns: Dns) -> Manifest:
    parts = (option.partition(":") for option in dns.options)
    options = [given(name=name, value=value) for name, _, value in parts]
    config = given(nameservers=list(map(str, dns.servers)), searches=dns.search, options=options)
    return given(dnsPolicy=dns.servers and "None", dnsConfig=config)


def _volume(node: Node, bind: Bind) -> Manifest:
    if bind.of_the_host:
        return {"name": volume_name(bind), "hostPath": {"path": bind.target}}
    items = [
        {"key": _key(bind, path), "path": path or "file", "mode": 0o755 if file.executable else 0o644}
        for path, file in sorted(bind.files.items())
    ]
    source = {"configMap": {"name": names.config_map(node), "items": items}} if items else {"emptyDir": {}}
    return {"name": volume_name(bind), **source}


def _mount(bind: Bind) -> Manifest:
    return given(
        name=volume_name(bind),
        mountPath=bind.target,
        subPath="" in bind.files and "file",
        readOnly=bind.of_the_host,
    )


def volume_name(bind: Bind) -> str:
    return f"bind-{digest(bind.target)}"


def _key(bind: Bind, path: str) -> str:
    place = f"{bind.target}/{path}".rstrip("/")
    return (
        f"{digest(f'{bind.target}:{path}')}-{re.sub('[^-.A-Za-z0-9]', '_', place.rpartition('/')[2])[:100]}"
    )


def config_file(node: Node) -> str:
    return "config.json" if startup_configs.is_json(node.startup_config) else "config.cli"


def quantities(amount: Amount) -> dict[str, str]:
    mebibytes, rest = divmod(int(amount.memory), 1 << 20)
    memory = str(int(amount.memory)) if rest else f"{mebibytes}Mi"
    return {"cpu": f"{math.ceil(round(amount.cpu * 1000, 6))}m", "memory": memory}


def literal(text: str) -> str:
    """The kubelet would otherwise expand $(NAME), and halve $$."""
    return re.sub(r"\$(?=[$(])", "$$", text)
