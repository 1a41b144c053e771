"""The keys that we do not act on. One of containerlab's gets a warning, and any other is refused."""

import difflib
from collections.abc import Iterable, Iterator
from typing import Any

from .findings import Findings
from .model import KINDS
from .schema import Document, Endpoint, Link, NodeSettings, Section

_NO_MANAGEMENT_NETWORK = "a node's eth0 is on its cluster's Pod network"
_NOT_ON_A_HOST = "Kubernetes chooses the host and how a container runs on it"
_NO_ADDRESSES = "set addresses with exec lines or a startup config"
_NOT_SUPPORTED = "it is not supported"


def _all(names: str, why: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), why)


_WHY_IGNORED: dict[type[Section], dict[str, str]] = {
    Document: {
        "mgmt": _NO_MANAGEMENT_NETWORK,
        "prefix": "a lab's Pods have a namespace to themselves",
        **_all("settings debug", _NOT_SUPPORTED),
    },
    NodeSettings: {
        **_all("mgmt-ipv4 mgmt-ipv6 mgmt_ipv4 mgmt_ipv6 network-mode aliases", _NO_MANAGEMENT_NETWORK),
        **_all("runtime sandbox kernel cpu-set devices auto-remove shm-size", _NOT_ON_A_HOST),
        **_all("cgroupns-mode cgroup-parent pid-mode security-opts", _NOT_ON_A_HOST),
        **_all("stages wait-for", "all nodes start together"),
        **_all("tmpfs volumes", "a bind with no source is scratch space"),
        **_all("config position hostname extras certificate SANs components publish", _NOT_SUPPORTED),
        **_all("credentials username password link-apply-mode", _NOT_SUPPORTED),
        "enforce-startup-config": "a new Pod always gets its startup config",
        "ports": "no port of a host is published; use a Service or kubectl port-forward",
        "license": "SR Linux takes its licence from the Secret srlinux-licenses",
        "restart-policy": "a node that ends is always restarted",
    },
    Link: {**_all("ipv4 ipv6 vars", _NO_ADDRESSES), "labels": _NOT_SUPPORTED},
    Endpoint: _all("ipv4 ipv6 vars", _NO_ADDRESSES),
}


def check(document: Document, findings: Findings) -> None:
    for prefix, section in _sections(document, ""):
        ignored = _WHY_IGNORED.get(type(section), {})
        for name, value in (section.model_extra or {}).items():
            if name in ignored:
                if value is not None:
                    findings.warn(f"{prefix}{name}", f"is ignored: {ignored[name]}")
            elif not name.startswith("x-"):  # By custom, an x- key only holds anchors.
                advice = suggestion(name, [*_fields(section), *ignored]) or "check its spelling and indent"
                findings.refuse_if_new(f"{prefix}{name}", f"is an unknown key: {advice}")
    for kind in document.topology.kinds:  # No node would inherit from a misspelt kind.
        if kind not in KINDS and (advice := suggestion(kind, KINDS)):
            findings.refuse_if_new(f"topology.kinds.{kind}", f"is an unknown kind: {advice}")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Empty unless `name` looks like a misspelling of one that is known."""
    similar = difflib.get_close_matches(name.lower().replace("_", "-"), known, 1, 0.8)
    return f"did you mean {similar[0]}?" if similar else ""


def _sections(value: Any, key: str) -> Iterator[tuple[str, Section]]:
    """Each section, with the prefix of its keys. Links of other types than veth are skipped."""
    if isinstance(value, list):
        for index, part in enumerate(value):
            yield from _sections(part, f"{key}[{index}]")
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from _sections(part, f"{key}.{name}".lstrip("."))
    elif isinstance(value, Section) and not (isinstance(value, Link) and value.type != "veth"):
        yield f"{key}.".lstrip("."), value
        yield from _sections(_fields(value), key)


def _fields(section: Section) -> dict[str, Any]:
    return {name.replace("_", "-"): getattr(section, name) for name in type(section).model_fields}
