"""From a node's layers to the node."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from ...apis.srlinux.hardware import MODELS
from ...kit import names
from ...kit.quantities import Amount
from . import checks, ports, restrictions, stages
from .files import startup_configs
from .files.node_files import NodeFiles
from .findings import Findings
from .kinds import catalog
from .kinds.filling import FilledKind
from .layers import Layers, NodeFindings
from .model import SRLINUX, Node
from .schema import NodeKind, NodeSettings
from .sources import Sources

_LONGEST_POD_NAME = 56  # it is also part of the names of a container and a ConfigMap
_LONGEST_HOSTNAME = 64


def pod_names(nodes: Collection[str]) -> dict[str, str]:
    """Each node's Pod name. PC1 becomes pc1; a name that is invalid or would collide gets a hash."""
    wanted = Counter(name.lower() for name in nodes)
    plain = {name: name.lower() if wanted[name.lower()] == 1 else name for name in nodes}
    taken, chosen = set(plain.values()), {}
    for name, text in plain.items():
        pod = names.fitted(text, longest=_LONGEST_POD_NAME)
        while pod != text and pod in taken:
            pod = names.fitted(f"{pod}_", longest=_LONGEST_POD_NAME)
        taken.add(pod)
        chosen[name] = pod
    return chosen


@dataclass(frozen=True)
class Identity:
    """What a node is called, and where it stands in its lab."""

    lab: str
    name: str
    pod: str
    long_name: str
    index: int  # among the nodes' sorted names
    interfaces: list[str]


class NodeReader:
    """Makes one Node of its kind and its layers."""

    def __init__(
        self, identity: Identity, kind: NodeKind, layers: Layers, sources: Sources, findings: Findings
    ) -> None:
        self._identity, self._kind, self._layers, self._findings = identity, kind, layers, findings
        self._report = NodeFindings(layers, findings)
        self._files = NodeFiles(identity.lab, identity.name, layers, sources, findings)

    def read(self) -> Node:
        identity, own = self._identity, self._layers.flattened()
        own.type = own.type or self._kind.type
        self._kind = self._kind_of_type(own.type)
        checks.of_keys(self._kind, self._report)
        own.env = self._files.env() | own.env
        own.user = re.sub(r"(?<![^:])root(?![^:])", "0", own.user)
        filled_kind = FilledKind(self._kind, own, self._facts(own), identity.interfaces)
        settings = filled_kind.settings()
        at_once, once_healthy = self._commands(own, filled_kind)
        settings.exec = at_once + once_healthy
        for key, cause in restrictions.of_node(self._layers, settings):
            self._findings.refuse_if_new(key, cause)
        checks.of_any_node(settings, self._report)
        labels = settings.labels | self._containerlab_labels(settings)
        fields = startup_configs.fields_of(identity.index, self._kind, settings, labels)
        if self._kind.name == SRLINUX:
            settings.type = self._model(settings.type)
            binds, config = [], self._files.startup_config(settings, fields)
        else:
            checks.of_a_container(settings, self._report)
            settings.hostname = self._hostname(settings)
            binds, config = self._files.binds(settings, filled_kind, fields), ""
        return Node(
            name=identity.name,
            pod=identity.pod,
            long_name=identity.long_name,
            kind=self._kind,
            settings=settings,
            labels=labels,
            needs=self._needs(settings, filled_kind),
            binds=binds,
            startup_config=config,
            ports=ports.read(self._layers.key_of("ports"), settings.ports, self._findings),
            lines_before_health=len(at_once),
        )

    def _kind_of_type(self, type: str) -> NodeKind:
        kind = self._kind
        if not (narrowed := catalog.of_type(kind, type)) and kind.types:
            cause = f"{type} is not supported" if type else "is missing"
            known = ", ".join(" ".join(kind.types).split())
            self._report.refuse("type", f"{cause}: {kind.name} takes {known}")
        return narrowed or kind

    def _model(self, written: str) -> str:
        model = written.lower().replace("-", "")
        if model and model not in MODELS:
            self._report.refuse("type", f"{written} is not supported: the types are {', '.join(MODELS)}")
        return model

    def _facts(self, own: NodeSettings) -> dict[str, str]:
        identity, has_config = self._identity, own.startup_config and not own.suppress_startup_config
        return {
            "NODE": identity.name,
            "TYPE": own.type,
            "NUMBER": str(identity.index + 1),
            "MAC_SUFFIX": bytes.fromhex(names.digest(f"{identity.lab}/{identity.name}", 6)).hex(":"),
            "STARTUP_CONFIG": (has_config and self._kind.startup_config_path) or "",
        }

    def _containerlab_labels(self, settings: NodeSettings) -> dict[str, str]:
        identity = self._identity
        return {
            "containerlab": identity.lab,
            "clab-node-name": identity.name,
            "clab-node-longname": identity.long_name,
            "clab-node-kind": self._kind.name,
            "clab-node-type": settings.type,
            "clab-node-group": self._layers.group,
            "clab-node-lab-dir": f"clab-{identity.lab}/{identity.name}",
        }

    def _commands(self, own: NodeSettings, filled_kind: FilledKind) -> list[stages.Lines]:
        # A kind's health check says when it takes commands. A topology's may depend on its exec lines.
        boots_first = self._kind.name == SRLINUX or bool(self._kind.healthcheck and not own.healthcheck)
        parts = stages.in_order(
            self._layers, filled_kind.commands(), own.exec, self._findings, boots_first=boots_first
        )
        return [[list(map(self._files.loader.with_magic_variables, line)) for line in part] for part in parts]

    def _needs(self, settings: NodeSettings, filled_kind: FilledKind) -> Amount:
        try:
            return Amount(settings.cpu or self._kind.cpu_request, settings.memory or filled_kind.memory())
        except ValueError as cause:
            self._report.refuse("env", str(cause))
            return Amount()

    def _hostname(self, settings: NodeSettings) -> str:
        """Kubernetes gives a Pod only a lower-case DNS label. A privileged one can then rename itself."""
        wanted = settings.hostname or self._identity.name
        if names.is_valid(wanted) or (settings.privileged and len(wanted.encode()) <= _LONGEST_HOSTNAME):
            return wanted
        if not self._kind.passive:
            self._report.warn("hostname", f"is {self._identity.pod}, since its Pod cannot be called {wanted}")
        return self._identity.pod
