"""From a node's layers to the node."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection

from ...apis.srlinux.hardware import MODELS
from ...kit import names
from ..resources import File
from . import env_files, restrictions, startup_configs
from .findings import Findings
from .layers import Layers
from .model import LINUX, SRLINUX, Bind, Node
from .schema import NodeSettings
from .sources import Sources, UnreadableFile
from .variables import Private, filled, is_one_variable, marker, spelled

PULL_POLICIES = {"": "IfNotPresent", "ifnotpresent": "IfNotPresent", "always": "Always", "never": "Never"}

_LONGEST_POD_NAME = 56  # it is also part of the names of a container and a ConfigMap
_LEAST_MEMORY = 6_000_000  # in bytes, about what Docker demands
_SECRET_KEY = re.compile(r"\w[-.\w]{0,252}", re.ASCII)
_RESERVED = re.compile(r"([^/]*\.)?(wireloom\.io|nephio\.org)/")
_NOT_FOR = {
    LINUX: ("type", "startup_config", "startup_delay"),
    SRLINUX: ("binds", "healthcheck", "dns", "user", "privileged", "cap_add", "image_pull_policy"),
}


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


class NodeReader:
    """Makes one Node of its layers: checks the settings, and loads its binds, env files and config."""

    def __init__(self, lab: str, name: str, layers: Layers, sources: Sources, findings: Findings) -> None:
        self._lab, self._name, self._layers = lab, name, layers
        self._sources, self._findings = sources, findings
        self._magic = {
            "__clabNodeDir__": f"clab-{lab}/{name}",
            "__clabDir__": f"clab-{lab}",
            "__clabLabName__": f"clab-{lab}",
            "__clabNodeName__": name,
        }

    def read(self, pod: str) -> Node:
        settings = self._layers.flattened()
        if settings.kind not in _NOT_FOR:
            kind = f"{settings.kind} is not supported" if settings.kind else "is missing"
            self._refuse("kind", f"{kind}: the kinds are {LINUX} and {SRLINUX}")
            return Node(self._name, pod, settings, [], "")
        for field in _NOT_FOR[settings.kind]:
            for key, _ in self._layers.each(field):
                self._findings.warn(key, f"is ignored on a node of kind {settings.kind}")
        settings.env = self._from_env_files() | settings.env
        settings.exec = [list(map(self._with_magic_variables, line)) for line in settings.exec]
        settings.user = re.sub(r"(?<![^:])root(?![^:])", "0", settings.user)
        for key, cause in restrictions.of_node(self._layers, settings):
            self._findings.refuse_if_new(key, cause)
        self._check(settings)
        if settings.kind == SRLINUX:
            settings.type = self._model(settings.type)
            return Node(self._name, pod, settings, [], self._startup_config(settings))
        self._check_linux(settings)
        return Node(self._name, pod, settings, self._binds(), "")

    def _check(self, settings: NodeSettings) -> None:
        if not re.fullmatch(r"\S+", settings.image):
            self._refuse("image", "has a space" if settings.image else "is missing")
        elif "$" in settings.image:
            self._warn("image", "has a variable with no value, so it cannot be pulled")
        if 0 < settings.memory < _LEAST_MEMORY:
            cause = "is too little for a container: give a unit, as in 512MB"
            self._findings.refuse_if_new(self._layers.key_of("memory"), cause)
        for name, value in settings.env.items():
            if not re.fullmatch(r"[ -<>-~]+", name):
                self._refuse("env", f"{name!r} cannot be a variable's name")
            elif isinstance(value, Private) and not _SECRET_KEY.fullmatch(name):
                cause = f"{name!r} cannot be a Secret's key: use letters, digits, _, - and ."
                self._findings.refuse_if_new(self._layers.key_of("env"), cause)
                settings.env[name] = str(value)
        if settings.env.pop("__IMPORT_ENVS", None):
            self._warn("env", "__IMPORT_ENVS is ignored: name each variable, as in HOME: ${HOME}")
        for name in list(settings.sysctls):
            if not re.fullmatch(r"net([./][-\w]+)+", name):
                self._warn("sysctls", f"{name} is ignored: only those under net. belong to a node")
                del settings.sysctls[name]
        for name in list(settings.labels):
            if not names.is_label_key(name):
                self._warn("labels", f"Kubernetes refuses the name {name!r}, so the Pod goes without")
            elif _RESERVED.match(name):
                self._warn("labels", f"{name} is ignored: the operators set those")
                del settings.labels[name]

    def _check_linux(self, settings: NodeSettings) -> None:
        if settings.image_pull_policy.lower() not in PULL_POLICIES:
            self._refuse("image_pull_policy", "choose Always, IfNotPresent or Never")
        if not restrictions.NUMERIC_USER.fullmatch(settings.user):
            settings.user = ""
        match settings.healthcheck and settings.healthcheck.test:
            case None | ["CMD" | "CMD-SHELL", _, *_]:
                pass
            case ["NONE"]:
                settings.healthcheck = None
            case _:
                self._refuse("healthcheck", "its test starts with CMD or CMD-SHELL, and then has a command")

    def _model(self, written: str) -> str:
        model = written.lower().replace("-", "")
        if model and model not in MODELS:
            self._refuse("type", f"{written} is not supported: the types are {', '.join(MODELS)}")
        return model

    def _startup_config(self, settings: NodeSettings) -> str:
        key, given = self._layers.key_of("startup_config"), settings.startup_config
        if settings.suppress_startup_config or not given:
            return ""
        if is_one_variable(given) and "\n" in given:
            return self._with_magic_variables(str(given))  # One variable holds the whole config.
        if "\n" in given:  # An inline config's variables were expanded with the topology's.
            return startup_configs.with_values(
                spelled(self._with_magic_variables(given)), key, self._findings
            )
        fields = startup_configs.fields_of(self._lab, self._name, settings)
        return startup_configs.rendered(self._text(key, given), fields, self._sources, key, self._findings)

    def _from_env_files(self) -> dict[str, str]:
        """A file that is named twice counts where it is first named."""
        keys: dict[str, str] = {}
        for section, paths in self._layers.each("env_files"):
            for index, path in enumerate(paths):
                keys.setdefault(path, f"{section}[{index}]")
        values: dict[str, str] = {}
        for path, key in keys.items():
            values |= env_files.read(self._text(key, path), f"{key}: {path}", self._findings)
        return {name: filled(marker(value)) for name, value in values.items()}

    def _binds(self) -> list[Bind]:
        """Of two binds with one target the more specific wins, and the other's file need not exist."""
        written: dict[str, tuple[str, str, bool]] = {}
        for section, lines in self._layers.each("binds"):
            for index, line in enumerate(lines):
                key, parts = f"{section}[{index}]", line.split(":")
                source, target, *options = parts if len(parts) > 1 else ("", line)
                if not target.startswith("/") or not target.strip("/") or len(options) > 1:
                    self._findings.refuse(key, "write it as SOURCE:/PATH/IN/THE/NODE")
                elif options and "rw" in options[0].split(","):
                    self._findings.warn(key, "rw is ignored: a node gets read-only copies of its files")
                read_only = bool(options) and "ro" in options[0].split(",")
                written[posixpath.normpath(self._with_magic_variables(target))] = key, source, read_only
        return [self._bind(target, *how) for target, how in sorted(written.items())]

    def _bind(self, target: str, key: str, source: str, read_only: bool) -> Bind:
        files = self._files(key, source) if source else {}
        if read_only and not files:
            self._findings.refuse_if_new(
                key, restrictions.cannot("an empty folder is writable scratch space")
            )
        return Bind(target, files)

    def _text(self, key: str, path: str) -> str:
        files = self._files(key, path)
        if "" not in files or (text := files[""].as_text()) is None:
            self._findings.refuse(key, f"{path} is not a file of UTF-8 text")
            return ""
        return text

    def _files(self, key: str, path: str) -> dict[str, File]:
        """What cannot be read is refused, and counts as an empty file so that no second error follows."""
        try:
            if "://" in path:
                raise UnreadableFile("nothing is downloaded: save the file beside the topology")
            return self._sources.files(posixpath.normpath(self._with_magic_variables(path)))
        except UnreadableFile as cause:
            self._findings.refuse(key, str(cause))
            return {"": File(path=path)}

    def _with_magic_variables(self, text: str) -> str:
        def replaced(written: str) -> str:
            return re.sub("|".join(self._magic), lambda found: self._magic[found[0]], written)

        return filled(spelled(text, written=replaced))

    def _refuse(self, field: str, cause: str) -> None:
        self._findings.refuse(self._layers.key_of(field), cause)

    def _warn(self, field: str, cause: str) -> None:
        self._findings.warn(self._layers.key_of(field), cause)
