"""Kubernetes operators in Python, over a fleet of clusters. Only what is exported here is public."""

from .api.app import App
from .api.client import Client
from .api.context import Cluster, ClusterInfo, Context
from .api.controllers import Controller
from .api.declarations import HOME, Index, Requeue, Write
from .fleet.views import Views
from .model.conditions import Condition
from .model.errors import (
    AlreadyExists,
    ApiError,
    ClusterGone,
    Conflict,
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
from .model.models import Metadata, Model
from .model.resources import Column, Resource, Rule

__all__ = [
    "HOME",
    "AlreadyExists",
    "ApiError",
    "App",
    "Client",
    "Cluster",
    "ClusterGone",
    "ClusterInfo",
    "Column",
    "Condition",
    "Conflict",
    "Context",
    "Controller",
    "Forbidden",
    "Index",
    "InvalidObject",
    "Key",
    "Kind",
    "Metadata",
    "Model",
    "NotFound",
    "Requeue",
    "Resource",
    "Rule",
    "TerminalError",
    "Unreachable",
    "UsageError",
    "Views",
    "WireloomError",
    "Write",
]
