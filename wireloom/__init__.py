"""Kubernetes operators in Python, over a fleet of clusters. Only what is exported here is public."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.admission.handlers import HandlerOptions
    from .api.admission.request import AdmissionRequest, UserInfo
    from .api.app import App
    from .api.controllers import Controller
    from .api.declarations import HOME, Requeue, Write
    from .client.asynchronous.context import AsyncCluster, AsyncContext
    from .client.context import Cluster, ClusterInfo, Context
    from .client.dependency import Dependency
    from .client.direct import Client
    from .client.indexes import Index
    from .fleet.client import FleetClient
    from .fleet.views.lookups import Views
    from .installation.waking import wake
    from .kube.pods.processes import Process
    from .model.errors import (
        AlreadyExists,
        ApiError,
        ClusterGone,
        Conflict,
        Denied,
        FieldsDropped,
        Forbidden,
        InvalidObject,
        NotFound,
        TerminalError,
        Unreachable,
        UsageError,
        WireloomError,
    )
    from .model.keys import Key
    from .model.kinds import Kind
    from .model.typed.conditions import Condition
    from .model.typed.models import Metadata, Model
    from .model.typed.resources import Column, Resource, Rule
    from .model.yaml_text import to_yaml
else:
    _SOURCES = (
        ".api.app",
        ".api.admission.request",
        ".client.direct",
        ".client.context",
        ".client.indexes",
        ".api.controllers",
        ".api.declarations",
        ".fleet.views.lookups",
        ".fleet.client",
        ".model.typed.conditions",
        ".model.errors",
        ".model.keys",
        ".model.kinds",
        ".model.typed.models",
        ".model.typed.resources",
        ".model.yaml_text",
        ".kube.pods.processes",
        ".client.asynchronous.context",
        ".installation.waking",
    )

    def __getattr__(name):
        """Import at first use, since our plugin has every pytest run on the machine load this package."""
        for source in _SOURCES if name in __all__ else ():
            if name in (found := vars(importlib.import_module(source, __name__))):
                return globals().setdefault(name, found[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "HOME",
    "AdmissionRequest",
    "AlreadyExists",
    "ApiError",
    "App",
    "AsyncCluster",
    "AsyncContext",
    "Client",
    "Cluster",
    "ClusterGone",
    "ClusterInfo",
    "Column",
    "Condition",
    "Conflict",
    "Context",
    "Controller",
    "Denied",
    "Dependency",
    "FieldsDropped",
    "FleetClient",
    "Forbidden",
    "HandlerOptions",
    "Index",
    "InvalidObject",
    "Key",
    "Kind",
    "Metadata",
    "Model",
    "NotFound",
    "Process",
    "Requeue",
    "Resource",
    "Rule",
    "TerminalError",
    "Unreachable",
    "UsageError",
    "UserInfo",
    "Views",
    "WireloomError",
    "Write",
    "to_yaml",
    "wake",
]
