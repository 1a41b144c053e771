"""Declaring a load."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wireloom import App, Kind
from wireloom.model.objects import Object

from ..manifests import NAMESPACE

EDGE = "edge"  # the simulated member that a load is put on, unless it needs several
CONFIG_MAP = Kind("v1", "ConfigMap", namespaces=[NAMESPACE])
SECRET = Kind("v1", "Secret", namespaces=["payloads"])
BYSTANDERS = Kind("v1", "ConfigMap", namespaces=["kube-public"])


@dataclass(frozen=True)
class Load:
    apply: Callable[[Any], None]  # It is given the Rig.
    title: str  # `{}` stands for the size
    size: int
    no_tenfold: str  # why it is not also run at ten times the size, if it is not
    app: App = field(default_factory=App)

    @property
    def name(self) -> str:
        return self.apply.__name__.replace("_", "-")


def load(title: str, size: int, *, no_tenfold: str = "") -> Callable[[Callable[[Any], None]], Load]:
    return lambda apply: Load(apply, title, size, no_tenfold)


def config_map(name: str, namespace: str = NAMESPACE, **data: object) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": namespace},
        "data": {key: str(value) for key, value in data.items()},
    }
