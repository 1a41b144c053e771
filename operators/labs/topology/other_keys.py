"""The keys that we do not act on. One of containerlab's gets a warning, and any other is refused."""

from collections.abc import Iterator
from typing import Any

from .findings import Findings, suggestion
from .kinds.catalog import Catalog
from .schema import Credentials, Document, Endpoint, Link, NodeSettings, Section, Stage

_NO_MANAGEMENT_NETWORK = "a node's eth0 is on its cluster's Pod network"
_NOT_ON_A_HOST = "Kubernetes chooses the host and how a container runs on it"
_NO_ADDRESSES = "set addresses with exec lines or a startup config"
_NO_ORDER = "each node starts when its wires are there; `startup-delay` holds one back"
_NOT_SUPPORTED = "it is not supported"


def _all(names: str, why: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), why)


_WHY_IGNORED: dict[type[Section], dict[str, str]] = {
    Document: {
        "mgmt": _NO_MANAGEMENT_NETWORK,
        **_all("settings debug", _NOT_SUPPORTED),
    },
    NodeSettings: {
        **_all("mgmt-ipv4 mgmt-ipv6 mgmt_ipv4 mgmt_ipv6 mgmt-net network-mode", _NO_MANAGEMENT_NETWORK),
        **_all("runtime sandbox kernel cpu-set devices auto-remove shm-size", _NOT_ON_A_HOST),
        **_all("cgroupns-mode cgroup-parent pid-mode security-opts", _NOT_ON_A_HOST),
        "wait-for": _NO_ORDER,
        **_all("tmpfs volumes", "a bind with no source is scratch space"),
        **_all("config position extras certificate SANs components publish", _NOT_SUPPORTED),
        **_all("link-apply-mode copy-to-flash pid-offset mgmt-intf bootstrap-config", _NOT_SUPPORTED),
        **_all("config-mode gen-component-config inject-ssh-keys sfm", _NOT_SUPPORTED),
        **_all("custom-prompt eda-default-grpc-server port-count breakouts kubeconfig wait", _NOT_SUPPORTED),
        **_all("username password", "put it under `credentials`"),
        "daemons": "every daemon runs, unless a bind brings /etc/frr/daemons",
        "enforce-startup-config": "a new Pod always gets its startup config",
        "restart-policy": "a node that ends is always restarted",
    },
    Credentials: {"identity-file": "no SSH config is generated"},
    Stage: {"wait-for": _NO_ORDER},
    Link: {**_all("ipv4 ipv6 vars", _NO_ADDRESSES), "labels": _NOT_SUPPORTED},
    Endpoint: _all("ipv4 ipv6 vars", _NO_ADDRESSES),
}

_AS_IT_IS_ANYWAY = [("restart-policy", "always"), ("restart-policy", "unless-stopped")]


def check(document: Document, kinds: Catalog, findings: Findings) -> None:
    for prefix, section in _sections(document, ""):
        ignored = _WHY_IGNORED.get(type(section), {})
        for name, value in (section.model_extra or {}).items():
            if name in ignored:
                if value is not None and (name, value) not in _AS_IT_IS_ANYWAY:
                    findings.warn(f"{prefix}{name}", f"is ignored: {ignored[name]}")
            elif not name.startswith("x-"):  # By custom, an x- key only holds anchors.
                advice = suggestion(name, [*_fields(section), *ignored]) or "check its spelling and indent"
                findings.refuse_if_new(f"{prefix}{name}", f"is an unknown key: {advice}")
    body = document.topology
    sections = body.defaults, *body.groups.values(), *body.nodes.values()
    used = {name for one in sections if one.kind.lower() in kinds for name in kinds[one.kind.lower()].names}
    used |= {one.kind for one in sections}
    for kind in body.kinds:  # No node would inherit from a misspelt kind.
        if kind not in kinds and kind not in used and (advice := suggestion(kind, used)):
            findings.refuse_if_new(f"topology.kinds.{kind}", f"is an unknown kind: {advice}")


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
