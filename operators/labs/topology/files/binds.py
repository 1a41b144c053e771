"""A node's binds: those that the topology writes, and the files that its kind adds."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ...resources import File
from ..findings import Findings
from ..layers import Layers
from ..model import Bind
from ..restrictions import cannot
from .loader import FileLoader

# These mean the same on any host, so a privileged node gets those of the host that it runs on.
_OF_ANY_HOST = ("/lib/modules", "/dev/kvm", "/dev/net/tun", "/dev/vhost-net")
_OF_ONE_HOST = re.compile(
    r"(/proc|/sys|/var/lib/docker|(/var)?/run/(docker|netns|containerd)(\.sock)?)(/.*)?"
)
_HARMLESS_OPTIONS = {"", "ro", "rw", "z", "Z", "private", "rprivate", "cached", "delegated", "consistent"}


@dataclass(frozen=True)
class _Written:
    key: str
    source: str
    read_only: bool


def read(layers: Layers, loader: FileLoader, findings: Findings, *, privileged: bool) -> list[Bind]:
    """Of two binds with one target the more specific wins, and the other's file need not exist."""
    binds = []
    for target, one in sorted(dict(_written(layers, loader, findings)).items()):
        source = one.source and loader.path(one.source)
        if privileged and source == target and source in _OF_ANY_HOST:
            binds.append(Bind(target, {}, read_only=True, of_the_host=True))
            continue
        if _OF_ONE_HOST.fullmatch(source):
            cause = f"{source} is part of the machine that runs containerlab, and a node here runs elsewhere"
            findings.refuse_if_new(one.key, cause)
            if not findings.is_running:
                continue
        files = loader.files(one.key, one.source) if source else {}
        if one.read_only and not files:
            findings.refuse_if_new(one.key, cannot("an empty folder is writable scratch space"))
        if (
            source
            and "" not in files
            and not one.read_only
            and findings.recurs(f"folder {source}", layers.key)
        ):
            cause = f"each node gets its own copy of {source}, and does not see what the others write there"
            findings.warn(one.key, cause)
        if outer := next(
            (bind for bind in binds if "" in bind.files and target.startswith(f"{bind.target}/")), None
        ):
            findings.refuse_if_new(one.key, f"{outer.target} is bound as a file, so nothing can be inside it")
        binds.append(Bind(target, files, one.read_only))
    return binds


def with_files(binds: Iterable[Bind], files: Iterable[File]) -> list[Bind]:
    """Adds each file to the folder that it lies in, or else by itself. What a bind brings is kept."""
    by_target = {bind.target: bind for bind in binds}
    for file in sorted(files, key=lambda one: one.path):
        path = posixpath.normpath(file.path)
        if path in by_target:
            continue
        folders = (one for one in by_target if path.startswith(f"{one}/") and not by_target[one].of_the_host)
        if file.path.endswith("/"):
            by_target[path] = Bind(path, {})
        elif folder := max(folders, default=""):
            inside = {posixpath.relpath(path, folder): file} | by_target[folder].files
            by_target[folder] = replace(by_target[folder], files=inside)
        else:
            by_target[path] = Bind(path, {"": file})
    return [bind for _, bind in sorted(by_target.items())]


def _written(layers: Layers, loader: FileLoader, findings: Findings) -> Iterator[tuple[str, _Written]]:
    for section, lines in layers.each("binds"):
        for index, line in enumerate(lines):
            key, parts = f"{section}[{index}]", line.split(":")
            source, target, *rest = parts if len(parts) > 1 else ("", line)
            options = set(rest[0].split(",") if rest else ())
            if re.match(r"[A-Za-z]:\\", line):
                findings.refuse(key, "is a Windows path: give one that is relative to the topology, with /")
                continue
            if not target.startswith("/") or not target.strip("/") or len(rest) > 1:
                findings.refuse(key, "write it as SOURCE:/PATH/IN/THE/NODE")
            elif others := sorted(options - _HARMLESS_OPTIONS):
                judge = (
                    findings.warn if re.fullmatch("r?(shared|slave)", others[0]) else findings.refuse_if_new
                )
                judge(key, f"the option {others[0]} has no effect: a node gets a copy, which is ro or rw")
            yield loader.path(target), _Written(key, source, "ro" in options)
