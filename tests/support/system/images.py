"""Container images made of this machine's programs."""

import re
import shutil
import subprocess
from pathlib import Path

from wireloom.local.node import images

PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"


def libraries(*programs, env=None):
    """By the path at which the loader looks for each."""
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, env=env).stdout
    return {path: Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}


def programs(*names):
    """In /usr/bin, with their libraries."""
    found = {f"/usr/bin/{name}": Path(shutil.which(name)) for name in names}
    return found | libraries(*found.values())


def image(names, files=None, *, links=None, **runs_with):
    """Busybox, and `files`: each a Path to copy, or a text."""
    contents = {
        name.lstrip("/"): source.read_bytes() if isinstance(source, Path) else source.encode()
        for name, source in (files or {}).items()
    }
    layers = [images.busybox_layer(Path(shutil.which("busybox"))), images.tar(contents, links=links or {})]
    return images.archive(names, layers, **{"Env": [PATH], **runs_with})
