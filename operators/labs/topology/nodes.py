"""From a node's layers to the node."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...apis.srlinux.hardware import MODELS
from ...kit import names
from ...kit.quantities import Amount
from ..resources import File
from . import checks, ports, restrictions, stages
from .files import binds, env_files, startup_configs
from .files.loader import FileLoader
from .findings import Findings
from .kinds import catalog
from .kinds.filling import FilledKind
from .layers import Layers, NodeFindings
from .model import SRLINUX, Node
from .schema import NodeKind, NodeSettings, StageName
from .sources import Sources
from .variables import filled, is_one_variable, marker, spelled

_LONGEST_POD_NAME = 56  # it is also part of the names of a container and a ConfigMap
_LONGEST_HOSTNAME = 64
_NOT_FOR_SRLINUX = "binds healthcheck dns user privileged cap_add image_pull_policy hostname credentials"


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
    """Makes one Node of its kind and its layers: checks the settings, and loads its files."""

    def __init__(
        self, identity: Identity, kind: NodeKind, layers: Layers, sources: Sources, findings: Findings
    ) -> None:
        self._identity, self._kind, self._layers = identity, kind, layers
        self._sources, self._findings = sources, findings
        self._report = NodeFindings(layers, findings)
        self._loader = FileLoader(identity.lab, identity.name, sources, findings)

    def read(self) -> Node:
        identity, own = self._identity, self._layers.flattened()
        own.type = self._choose_type(own.type)
        self._warn_of_ignored_keys()
        own.env = self._from_env_files() | own.env
        own.user = re.sub(r"(?<![^:])root(?![^:])", "0", own.user)
        from_kind = FilledKind(self._kind, own, self._facts(own), identity.interfaces)
        settings = from_kind.settings()
        settings.exec, lines_before_health = self._exec_lines(own, from_kind)
        for key, cause in restrictions.of_node(self._layers, settings):
            self._findings.refuse_if_new(key, cause)
        checks.of_any_node(settings, self._report)
        labels = settings.labels | self._containerlab_labels(settings)
        config = self._startup_config(settings, labels)
        if is_srlinux := self._kind.name == SRLINUX:
            files = []
        else:
            checks.of_a_container(settings, self._report)
            settings.hostname = self._hostname(settings)
            written = binds.read(self._layers, self._loader, self._findings, privileged=settings.privileged)
            files = binds.with_files(written, self._files_of_its_kind(settings, from_kind, config))
        return Node(
            identity.name,
            identity.pod,
            identity.long_name,
            self._kind,
            settings,
            labels,
            self._needs(settings, from_kind),
            binds=files,
            startup_config=config if is_srlinux else "",
            ports=ports.read(self._layers.key_of("ports"), settings.ports, self._findings),
            lines_before_health=lines_before_health,
        )

    def _choose_type(self, written: str) -> str:
        """Returns the node's type, and narrows its kind to that."""
        kind = self._kind
        if kind.name == SRLINUX:
            model = written.lower().replace("-", "")
            if model and model not in MODELS:
                self._report.refuse("type", f"{written} is not supported: the types are {', '.join(MODELS)}")
            return model
        if not kind.types:
            return written
        if not (narrowed := catalog.of_type(kind, written or kind.type)):
            cause = f"{written} is not supported" if written else "is missing"
            self._report.refuse(
                "type", f"{cause}: {kind.name} takes {', '.join(' '.join(kind.types).split())}"
            )
        self._kind = narrowed or kind
        return written or kind.type

    def _warn_of_ignored_keys(self) -> None:
        kind = self._kind
        is_ignored = {
            "type": not kind.types,
            "startup_config": not kind.startup_config_path,
            "license": not kind.license_path,
            "credentials": not kind.credentials,
            "entrypoint": bool(kind.entrypoint),
            "cmd": bool(kind.cmd),
        }
        if kind.name == SRLINUX:
            is_ignored = dict.fromkeys(_NOT_FOR_SRLINUX.split(), True)
            for key, _ in self._layers.each("license"):
                self._findings.warn(
                    key, "is ignored: SR Linux takes its licence from the Secret srlinux-licenses"
                )
            for key, _ in self._layers.each("sysctls"):
                self._findings.warn(key, "are set once SR Linux has started, and not before")
        for field in filter(is_ignored.get, is_ignored):
            for key, _ in self._layers.each(field):
                self._findings.warn(key, f"is ignored on a node of kind {kind.name}")
        if kind.warning:
            self._report.warn("kind", kind.warning)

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
            "clab-node-type": settings.type if self._kind.types else self._layers.flattened().type,
            "clab-node-group": self._layers.group,
            "clab-node-lab-dir": f"clab-{identity.lab}/{identity.name}",
        }

    def _exec_lines(self, own: NodeSettings, from_kind: FilledKind) -> tuple[list[list[str]], int]:
        """Every command in order, and how many do not wait for the node to be healthy."""

        def of_stages(*names: StageName, phase: str = "") -> Iterator[list[str]]:
            return stages.lines(self._layers, self._findings, *names, phase=phase)

        early, late = [*of_stages("create", "create-links")], [*of_stages("healthy", "exit", phase="on-exit")]
        middle = [*from_kind.commands(), *of_stages("configure"), *own.exec]
        middle += of_stages("healthy", phase="on-enter")
        # A kind's health check says when it takes commands. A topology's may depend on its exec lines.
        boots_first = self._kind.name == SRLINUX or (self._kind.healthcheck and not own.healthcheck)
        lines = [list(map(self._loader.with_magic_variables, line)) for line in (*early, *middle, *late)]
        return lines, len(early) + (0 if boots_first else len(middle))

    def _needs(self, settings: NodeSettings, from_kind: FilledKind) -> Amount:
        try:
            return Amount(settings.cpu or self._kind.cpu_request, settings.memory or from_kind.memory())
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

    def _startup_config(self, settings: NodeSettings, labels: dict[str, str]) -> str:
        key, given = self._layers.key_of("startup_config"), settings.startup_config
        takes_one = self._kind.name == SRLINUX or self._kind.startup_config_path
        if settings.suppress_startup_config or not (given and takes_one):
            return ""
        if is_one_variable(given) and "\n" in given:
            return self._loader.with_magic_variables(str(given))  # One variable holds the whole config.
        if "\n" in given:  # An inline config's variables were expanded with the topology's.
            marked = spelled(self._loader.with_magic_variables(given))
            return startup_configs.with_values(marked, key, self._findings)
        fields = startup_configs.fields_of(self._identity.index, self._kind, settings, labels)
        text = self._loader.text(key, given)
        return startup_configs.rendered(text, fields, self._sources, key, self._findings)

    def _files_of_its_kind(self, settings: NodeSettings, from_kind: FilledKind, config: str) -> list[File]:
        kind, key = self._kind, self._layers.key_of("startup_config")
        files = {file.path: file for file in from_kind.files()}
        is_partial = config and (
            "\n" in settings.startup_config or ".partial" in settings.startup_config.lower()
        )
        if is_partial and kind.partial_configs == "refused":
            self._report.refuse(
                "startup_config", f"{kind.name} takes only a whole config, from a file without .partial"
            )
        if (
            not config or (is_partial and kind.partial_configs == "merged")
        ) and not settings.suppress_startup_config:
            default = spelled(from_kind.fill(kind.default_config))
            config = startup_configs.with_values(default, key, self._findings).replace("$(PARTIAL)", config)
        if config and (path := kind.startup_config_path):
            files[path] = File(path=path, text=config)
        if settings.license and (path := kind.license_path):
            licence = self._loader.file(self._layers.key_of("license"), settings.license)
            files[path] = File(path=path, text=licence.text, base64=licence.base64)
        elif kind.needs_license:
            self._report.warn(
                "license", f"is missing, and {kind.name} does not start unless its image has one"
            )
        return list(files.values())

    def _from_env_files(self) -> dict[str, str]:
        """A file that is named twice counts where it is first named."""
        keys: dict[str, str] = {}
        for section, paths in self._layers.each("env_files"):
            for index, path in enumerate(paths):
                keys.setdefault(path, f"{section}[{index}]")
        values: dict[str, str] = {}
        for path, key in keys.items():
            values |= env_files.read(self._loader.text(key, path), f"{key}: {path}", self._findings)
        return {name: filled(marker(value)) for name, value in values.items()}
