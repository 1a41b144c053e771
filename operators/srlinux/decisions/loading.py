"""What to tell a node so that it loads its startup config."""

import posixpath
import re

from wireloom.model.objects import Object

from ...apis.srlinux.kinds import Srlinux
from .pods import CONFIG_VOLUME

_COMMANDS = {".json": "load file", ".cli": "source"}
_PLAIN_PATH = re.compile(r"[-A-Za-z0-9_./]+")


class Unloadable(Exception):
    """No retry would help."""


def load_command(node: Srlinux, pod: Object) -> str | None:
    """None if there is no config. The Pod's mount decides, since an edit of the spec does not move it."""
    mounts = {one["name"]: one["mountPath"] for one in pod["spec"]["containers"][0].get("volumeMounts", ())}
    return command_for(node, mounts[CONFIG_VOLUME]) if CONFIG_VOLUME in mounts else None


def command_for(node: Srlinux, folder: str) -> str:
    """For a config that is mounted at `folder`. Raises Unloadable."""
    file = node.spec.config.config_file or ""
    path, extension = posixpath.join(folder, file), posixpath.splitext(file)[1]
    if "/" in file or not _PLAIN_PATH.fullmatch(path):
        raise Unloadable(f"config_path and config_file give {path!r}: use only letters, digits and -_.")
    if extension not in _COMMANDS:
        raise Unloadable(f"config_file {file!r} must end in {' or '.join(_COMMANDS)}")
    return f"{_COMMANDS[extension]} {path}"
