"""Kubernetes operators in Python, over a fleet of clusters. Only what is exported here is public."""

from .api.app import App
from .api.context import Cluster, ClusterInfo, Context
from .api.controllers import Controller
from .api.declarations import HOME, Index, Requeue, Write
from .fleet.views import Views
from .model.errors import (
    AlreadyExists,
    ApiError,
    ClusterGone,
    Conflict,
    Forbidden,
    NotFound,
    TerminalError,
    Unreachable,
    WireloomError,
)
from .model.keys import Key
from .model.kinds import Kind

__all__ = [
    "HOME",
    "AlreadyExists",
    "ApiError",
    "App",
    "Cluster",
    "ClusterGone",
    "ClusterInfo",
    "Conflict",
    "Context",
    "Controller",
    "Forbidden",
    "Index",
    "Key",
    "Kind",
    "NotFound",
    "Requeue",
    "TerminalError",
    "Unreachable",
    "Views",
    "WireloomError",
    "Write",
]
