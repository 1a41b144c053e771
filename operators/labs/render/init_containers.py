"""What is done in a node's Pod before the node starts: its files are copied, and it waits for its wires.

Both containers run the node's own image. So nothing more is pulled, and the copies belong to its user.
"""

import functools
import re
from collections.abc import Sequence
from importlib import resources

from wireloom.model.objects import Object

from ...kit import names
from ...kit.manifests import Manifest, given
from ..resources import DOMAIN
from ..topology.model import Bind, Node
from . import pods

COPY, SET_UP = "copy-files", "set-up"
INTERFACES = f"{DOMAIN}/interfaces"  # an annotation: those that the node waits for, with spaces between

_COPIES = "copies"
# A command that a kind's script lacks must not count as an image with no shell.
_BEFORE_PREPARE = "set +f\ntrap '[ $? = 0 ] || exit 1' EXIT\n"
_NO_SUCH_PROGRAM = (126, 127, 128)  # from the shell, or from containerd if the shell itself is missing


def add(pod: Manifest, node: Node, sysctls: Sequence[str]) -> None:
    """`sysctls` has paths and values by turns, written for the kubelet."""
    spec, copied = pod["spec"], list(filter(_is_copied, node.binds))
    [main] = spec["containers"]
    mounts = dict(zip((bind.target for bind in node.binds), main.get("volumeMounts", ()), strict=True))
    for bind in copied:
        inside = "/".join(filter(None, [pods.volume_name(bind), mounts[bind.target].get("subPath")]))
        mounts[bind.target] |= given(name=_COPIES, subPath=inside, readOnly=bind.read_only)
    if node.settings.hostname != node.pod and names.is_valid(node.settings.hostname):
        spec["hostname"] = node.settings.hostname

    listing = [{"path": "interfaces", "fieldRef": {"fieldPath": f"metadata.annotations['{INTERFACES}']"}}]
    spec["volumes"] = [*spec.get("volumes", ()), {"name": "pod", "downwardAPI": {"items": listing}}]
    spec["initContainers"] = [_set_up(main, node, sysctls)]
    if copied:
        spec["volumes"].append({"name": _COPIES, "emptyDir": {}})
        spec["initContainers"].insert(0, _copy(main, copied))


def inputs(node: Node) -> list[object]:
    """What these containers go by, beyond the node's plain Pod."""
    private = [name for bind in node.binds for name in _private_files(bind)]
    read_only = [bind.target for bind in node.binds if bind.read_only]
    return [private, read_only, node.settings.hostname, node.settings.startup_delay, node.kind.prepare]


def statuses(pod: Object) -> list[Object]:
    """Those of our init containers, among any that a webhook has added."""
    return [one for one in pod["status"].get("initContainerStatuses", ()) if one["name"] in (COPY, SET_UP)]


def failure(status: Object) -> Object:
    """How an init container has last failed. Empty if it has not, or has succeeded since."""
    state = status.get("state", {})
    ended: Object = state.get("terminated") or status.get("lastState", {}).get("terminated", {})
    return ended if ended.get("exitCode") else {}


def lacks_programs(status: Object) -> bool:
    """Whether an init container has failed because the node's image has no shell, or none of its tools."""
    said = status.get("state", {}).get("waiting", {}).get("message", "")  # CRI-O refuses to make it.
    return failure(status).get("exitCode") in _NO_SUCH_PROGRAM or "executable file" in said


def _is_copied(bind: Bind) -> bool:
    """A ConfigMap is read-only and belongs to root, and its folders have links in place of files."""
    return bool(bind.files and (not bind.read_only or "" not in bind.files or _private_files(bind)))


def _private_files(bind: Bind) -> list[str]:
    return [f"{pods.volume_name(bind)}/{path or 'file'}" for path, file in bind.files.items() if file.private]


def _copy(main: Manifest, binds: list[Bind]) -> Manifest:
    originals = [
        {"name": one, "mountPath": f"/wireloom/originals/{one}"} for one in map(pods.volume_name, binds)
    ]
    private = [pods.literal(name) for bind in binds for name in _private_files(bind)]
    user = {field: value for field, value in main["securityContext"].items() if field.startswith("runAs")}
    return _container(COPY, main, _script("copy-files"), private) | given(
        securityContext=user, volumeMounts=[{"name": _COPIES, "mountPath": "/wireloom/copies"}, *originals]
    )


def _set_up(main: Manifest, node: Node, sysctls: Sequence[str]) -> Manifest:
    kind, settings = node.kind, node.settings
    texts = (file.text for bind in node.binds for file in bind.files.values())
    needs_address = "MGMT_" in kind.prepare or (
        kind.startup_config_path and any("$(MGMT_" in text for text in texts)
    )
    variables = given(
        WIRELOOM_DELAY=settings.startup_delay,
        WIRELOOM_HOSTNAME=not names.is_valid(settings.hostname) and settings.hostname,
        WIRELOOM_CONFIG=needs_address and kind.startup_config_path,
    )
    env = [{"name": name, "value": pods.literal(str(value))} for name, value in variables.items()]
    mounts = [{"name": "pod", "mountPath": "/wireloom/pod"}]
    script = _script("set-up") + (_script("management") if needs_address else "")
    if kind.prepare or needs_address:
        env, mounts = [*main["env"], *env], [*main.get("volumeMounts", ()), *mounts]
        script += _BEFORE_PREPARE + kind.prepare
    as_root = {"privileged": True, "runAsUser": 0}
    return _container(SET_UP, main, script, sysctls) | given(
        env=env,
        envFrom=main.get("envFrom"),
        securityContext=as_root if settings.privileged else main["securityContext"],
        volumeMounts=mounts,
    )


def _container(name: str, main: Manifest, script: str, arguments: Sequence[str]) -> Manifest:
    return {
        "name": name,
        **{field: main[field] for field in ("image", "imagePullPolicy", "resources")},
        "command": ["sh", "-c", pods.literal(script), name, *arguments],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


@functools.cache
def _script(name: str) -> str:
    """Without its comments, since every Pod carries it."""
    text = resources.files(__package__).joinpath("scripts", f"{name}.sh").read_text()
    return re.sub(r"(?m)^\s*(#.*)?\n", "", text)
