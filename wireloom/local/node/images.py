"""A container image, built with no engine and no registry."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

BUSYBOX = "localhost/busybox:local"

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def busybox_image(program: Path) -> bytes:
    """An image of a static busybox. Its command sleeps, as a sandbox's must."""
    return archive([BUSYBOX], [busybox_layer(program)], Env=["PATH=/bin"], Cmd=["sleep", "2147483647"])


def busybox_layer(program: Path) -> bytes:
    applets = subprocess.run([program, "--list"], capture_output=True, text=True, check=True).stdout.split()
    return tar(
        {"bin/busybox": program.read_bytes(), "etc/passwd": b"root:x:0:0::/:/bin/sh\n", "tmp/.keep": b""},
        links={f"bin/{applet}": "busybox" for applet in applets if applet != "busybox"},
    )


def archive(names: Sequence[str], layers: Sequence[bytes], **runs_with: object) -> bytes:
    """An image for `ctr images import`. `runs_with` has the fields of its config, such as Entrypoint."""
    files = {f"layer{number}.tar": layer for number, layer in enumerate(layers)}
    config = {
        "os": "linux",
        "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "config": runs_with,
        "rootfs": {
            "type": "layers",
            "diff_ids": [f"sha256:{hashlib.sha256(one).hexdigest()}" for one in layers],
        },
    }
    manifest = [{"Config": "config.json", "RepoTags": list(names), "Layers": list(files)}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return tar(files | documents, links={})


def tar(files: Mapping[str, bytes], *, links: Mapping[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as writer:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            writer.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            writer.addfile(entry)
    return packed.getvalue()
