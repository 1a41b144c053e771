"""All that one node takes from files: its variables, its startup config, its licence and its binds."""

from collections.abc import Iterator, Mapping

from ...resources import File
from ..findings import Findings
from ..kinds.filling import FilledKind
from ..layers import Layers
from ..model import Bind
from ..schema import NodeKind, NodeSettings
from ..sources import Sources
from ..variables import filled, is_one_variable, marker, spelled
from . import binds, env_files, startup_configs
from .loader import FileLoader


class NodeFiles:
    def __init__(self, lab: str, node: str, layers: Layers, sources: Sources, findings: Findings) -> None:
        self.loader = FileLoader(lab, node, sources, findings)
        self._layers, self._sources, self._findings = layers, sources, findings
        self._config_key = layers.key_of("startup_config")

    def env(self) -> dict[str, str]:
        """A file that is named twice counts where it is first named."""
        keys: dict[str, str] = {}
        for section, paths in self._layers.each("env_files"):
            for index, path in enumerate(paths):
                keys.setdefault(path, f"{section}[{index}]")
        values: dict[str, str] = {}
        for path, key in keys.items():
            values |= env_files.read(self.loader.text(key, path), f"{key}: {path}", self._findings)
        return {name: filled(marker(value)) for name, value in values.items()}

    def startup_config(self, settings: NodeSettings, fields: Mapping[str, str]) -> str:
        """The topology's own, filled in."""
        key, given = self._config_key, settings.startup_config
        if settings.suppress_startup_config or not given:
            return ""
        if is_one_variable(given) and "\n" in given:
            return self.loader.with_magic_variables(str(given))  # One variable holds the whole config.
        if "\n" in given:  # An inline config's variables were expanded with the topology's.
            marked = spelled(self.loader.with_magic_variables(given))
            return startup_configs.with_values(marked, key, self._findings)
        return startup_configs.rendered(
            self.loader.text(key, given), fields, self._sources, key, self._findings
        )

    def binds(self, settings: NodeSettings, filled_kind: FilledKind, fields: Mapping[str, str]) -> list[Bind]:
        """The topology's binds, with the kind's own files, the startup config and the licence."""
        written = binds.read(self._layers, self.loader, self._findings, privileged=settings.privileged)
        files = [
            *filled_kind.files(),
            *self._config_file(settings, filled_kind, fields),
            *self._licence(settings, filled_kind.kind),
        ]
        return binds.with_files(written, {file.path: file for file in files}.values())

    def _config_file(
        self, settings: NodeSettings, filled_kind: FilledKind, fields: Mapping[str, str]
    ) -> Iterator[File]:
        kind, given = filled_kind.kind, settings.startup_config
        if settings.suppress_startup_config or not kind.startup_config_path:
            return
        config = self.startup_config(settings, fields)
        treatment = kind.partial_configs if "\n" in given or ".partial" in given.lower() else "whole"
        if treatment == "refused":
            cause = f"{kind.name} takes only a whole config, from a file without .partial in its name"
            self._findings.refuse(self._config_key, cause)
        if treatment == "merged" or not given:
            marked = spelled(filled_kind.fill(kind.default_config))
            default = startup_configs.with_values(marked, self._config_key, self._findings)
            config = default.replace("$(PARTIAL)", config)
        if config:
            yield File(path=kind.startup_config_path, text=config)

    def _licence(self, settings: NodeSettings, kind: NodeKind) -> Iterator[File]:
        key = self._layers.key_of("license")
        if settings.license and kind.license_path:
            licence = self.loader.file(key, settings.license)
            yield File(path=kind.license_path, text=licence.text, base64=licence.base64)
        elif kind.needs_license:
            self._findings.warn(key, f"is missing, and {kind.name} does not start unless its image has one")
