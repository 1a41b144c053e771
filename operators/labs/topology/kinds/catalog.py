"""The kinds that a topology can use: ours, and those that it declares."""

import functools
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from importlib import resources

from .. import documents
from ..findings import Findings, suggestion
from ..model import SRLINUX
from ..schema import NodeKind

Catalog = Mapping[str, NodeKind]  # by each of a kind's names

OWN_KINDS = "x-wireloom-kinds"

_MERGED = ("variables", "env", "sysctls", "files", "each_port")
_NO_DOCKER = "and a Pod has no such engine"
_IMPOSSIBLE = {
    "k8s-kind": f"it makes a cluster in the Docker engine of the lab's host, {_NO_DOCKER}",
    "ext-container": f"it takes over a container in the Docker engine of the lab's host, {_NO_DOCKER}",
    "host": "it is the machine that runs containerlab, and a lab here has no one host",
}


@functools.cache
def built_in() -> Catalog:
    catalog: dict[str, NodeKind] = {}
    for file in "containers.yaml", "vrnetlab.yaml":
        for name, fields in documents.load(resources.files(__package__).joinpath(file).read_text()).items():
            _add(catalog, name, NodeKind.model_validate(fields))
    return catalog


def with_own(declared: Mapping[str, NodeKind], findings: Findings) -> Catalog:
    """A topology's kind may extend any that comes before it, and may take the name of one of ours."""
    catalog = dict(built_in())
    for name, kind in declared.items():
        key, names = f"{OWN_KINDS}.{name}", {one.lower() for one in (name, kind.extends, *kind.names)}
        if names & set(catalog[SRLINUX].names):
            findings.refuse(key, "SR Linux is run by its own operator, so it cannot be declared or extended")
            continue
        if kind.extends and kind.extends.lower() not in catalog:
            advice = suggestion(kind.extends, catalog) or "declare it first"
            findings.refuse(f"{key}.extends", f"there is no kind {kind.extends}: {advice}")
            kind.extends = ""
        whole = _add(catalog, name, kind)
        for variant in whole, *(_overlaid(whole, differences) for differences in whole.types.values()):
            for field, cause in _faults(variant):
                findings.refuse(f"{key}.{field}", cause)
    return catalog


def why_not(name: str, catalog: Catalog) -> str:
    """Why a node cannot be of a kind that the catalog lacks."""
    if not name:
        return "is missing: give one such as linux"
    advice = (
        f"declare it under {OWN_KINDS}, or {suggestion(name, catalog) or 'use one that the manual lists'}"
    )
    return f"{name} is not supported: {_IMPOSSIBLE.get(name) or advice}"


def of_type(kind: NodeKind, type: str) -> NodeKind | None:
    """The kind with what differs for `type`. None if it has no such type."""
    for patterns, differences in kind.types.items():
        if type and any(fnmatchcase(type.lower(), pattern) for pattern in patterns.lower().split()):
            return _overlaid(kind, differences).model_copy(update={"names": kind.names})
    return None


def _faults(kind: NodeKind) -> Iterator[tuple[str, str]]:
    """The key and the cause of whatever would lose a node's input, or cannot be meant."""
    if kind.partial_configs == "merged" and "$(PARTIAL)" not in kind.default_config:
        yield "default-config", "needs $(PARTIAL), at the place for a partial config"
    for field, path in ("startup-config-path", kind.startup_config_path), ("license-path", kind.license_path):
        if path and path.endswith("/"):
            yield field, "is a folder: give the file's name too"
    most_numbers = 2 if kind.ports_per_slot else 1
    if any(alias.count("{") > most_numbers for alias in kind.port_aliases):
        yield "port-aliases", "an alias has one number in braces, or with ports-per-slot a slot and a port"
    if kind.memory_request < 1 << 20:
        yield "memory-request", "is too little: give a unit, as in 512MiB"
    if not re.fullmatch(r"[0-9]*|\$\(\w+\)", kind.vm_memory):
        yield "vm-memory", "give a number of MiB, such as 4096, or a variable such as $(RAM)"


def _add(catalog: dict[str, NodeKind], name: str, kind: NodeKind) -> NodeKind:
    """A kind that takes the name of another replaces it under all of its names."""
    whole = _overlaid(catalog[kind.extends.lower()], kind) if kind.extends else kind
    taken = catalog[name.lower()].names if name.lower() in catalog else [name]
    whole = whole.model_copy(update={"names": [one.lower() for one in (*taken, *kind.names)]})
    catalog |= dict.fromkeys(whole.names, whole)
    return whole


def _overlaid(base: NodeKind, over: NodeKind) -> NodeKind:
    given = {field: getattr(over, field) for field in over.model_fields_set & NodeKind.model_fields.keys()}
    merged = {field: getattr(base, field) | getattr(over, field) for field in _MERGED}
    return base.model_copy(update=given | merged)
