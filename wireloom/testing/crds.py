"""The CRDs of a test: reading them, and having a server serve just those."""

import copy
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from ..kube.client import KubeClient
from ..kube.config.kubeconfig import load_home
from ..kube.discovery import StrayNotFound
from ..local import ApiServer, wait_until
from ..model.errors import NotFound, NotServed, UsageError
from ..model.kinds import Kind
from ..model.objects import Object

CrdSource: TypeAlias = str | os.PathLike[str] | Object

CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
MANAGER = "wireloom-testing"
_TIMEOUT = 30
_YAML = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]*)|[1-9][0-9]*)", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+\.?[0-9]*)(e[-+]?[0-9]+)?", re.IGNORECASE)


class _LikeKubectl(yaml.CSafeLoader):
    """PyYAML alone refuses a bare `=`, reads `12:30` as 750, and takes `y` and `1e3` for strings."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        is_bare = kind is yaml.ScalarNode and implicit[0]
        return "!bare" if is_bare and tag.removeprefix(_YAML) not in ("null", "bool", "merge") else tag

    def construct_bare(self, node: yaml.ScalarNode) -> Any:
        text = node.value
        if text in ("y", "Y", "n", "N"):
            return text in "yY"
        digits = "" if text.startswith("_") else text.replace("_", "")
        if found := _INTEGER.fullmatch(digits):
            return int(digits, 8 if found["octal"] else 0)
        return float(digits) if _FLOAT.fullmatch(digits) else text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        pairs = super().construct_mapping(node, deep).items()
        return {key if isinstance(key, str) else str(key).lower(): value for key, value in pairs}


_LikeKubectl.add_constructor("!bare", _LikeKubectl.construct_bare)


def read_crds(sources: CrdSource | Iterable[CrdSource], beside: Path) -> Iterator[Object]:
    """From dicts, YAML files and folders of those. A relative path starts at `beside`."""
    for source in [sources] if isinstance(sources, str | os.PathLike | dict) else sources:
        documents = [source] if isinstance(source, dict) else _documents(beside / source)
        if not (found := [one for one in documents if isinstance(one, dict) and one.get("kind") == CRD.kind]):
            where = "a dict" if isinstance(source, dict) else beside / source
            raise UsageError(f"crds= has {where}, which holds no {CRD.kind}")
        yield from found


def _documents(path: Path) -> list[object]:
    if path.is_dir():
        files = sorted(one for one in path.iterdir() if one.suffix in (".yaml", ".yml", ".json"))
        return [document for one in files for document in _documents(one)]
    try:
        return list(yaml.load_all(path.read_bytes(), _LikeKubectl))
    except (OSError, yaml.YAMLError) as error:
        raise UsageError(f"crds= has {path}, which cannot be read: {error}") from None


class InstalledCrds:
    """One server's CRDs. A CRD is kept between tests if both ask for it and the first left it alone."""

    def __init__(self, server: ApiServer) -> None:
        self._access = load_home(str(server.kubeconfig), None)
        self._installed: dict[str, tuple[Object, str]] = {}  # as it was asked for, and its version then

    def serve_only(self, wanted: Mapping[str, Object]) -> None:
        with KubeClient(self._access) as api:
            present = {crd["metadata"]["name"]: crd for crd in api.list(CRD)}
            kept = {
                name
                for name, crd in present.items()
                if self._installed.get(name) == (wanted.get(name), crd["metadata"]["resourceVersion"])
            }
            self._remove(api, [crd for name, crd in present.items() if name not in kept])
            new = {name: crd for name, crd in wanted.items() if name not in kept}
            for crd in new.values():
                api.create(crd, manager=MANAGER)
            for name, crd in new.items():
                version = wait_until(partial(_established, api, name), timeout=_TIMEOUT, what=f"CRD {name}")
                wait_until(partial(self._serves, crd), timeout=_TIMEOUT, what=f"{name} to be served")
                self._installed[name] = copy.deepcopy(crd), version

    def _remove(self, api: KubeClient, crds: Sequence[Object]) -> None:
        for crd in crds:
            name = crd["metadata"]["name"]
            api.delete(CRD, "", name)
            with suppress(NotFound):  # Its objects are already gone, so its finalizer may go.
                api.patch(CRD, "", name, {"metadata": {"finalizers": None}}, manager=MANAGER)
        wait_until(lambda: not any(map(self._serves, crds)), timeout=_TIMEOUT, what="earlier CRDs to go")

    def _serves(self, crd: Object) -> bool:
        spec = crd["spec"]
        with KubeClient(self._access) as api, suppress(NotServed):  # A new client has no cached discovery.
            for version in spec["versions"]:
                if version["served"]:
                    with suppress(StrayNotFound):  # The server's discovery documents still disagree.
                        api.resource(Kind(f"{spec['group']}/{version['name']}", spec["names"]["kind"]))
                    return True
        return False


def _established(api: KubeClient, name: str) -> str | None:
    """The CRD's version, once it is established and backdated: a server delays creates of a young one."""
    conditions = api.get(CRD, "", name).get("status", {}).get("conditions") or []
    if not any((one["type"], one["status"]) == ("Established", "True") for one in conditions):
        return None
    aged = {"conditions": [one | {"lastTransitionTime": "2000-01-01T00:00:00Z"} for one in conditions]}
    crd = api.patch(CRD, "", name, {"status": aged}, manager=MANAGER, subresource="status")
    return str(crd["metadata"]["resourceVersion"])
