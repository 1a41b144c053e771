"""What all the parts of a replica read from."""

from dataclasses import dataclass
from functools import cached_property

from ..api.controller_registry import ControllerRegistry
from ..fleet.connections import Connections
from ..reconcile.declared_access import DeclaredAccess
from ..store import Store
from .directory import Directory


@dataclass(frozen=True)
class Sources:
    """`home` is the home cluster's name."""

    store: Store
    registry: ControllerRegistry
    connections: Connections
    directory: Directory
    home: str

    @cached_property
    def view_access(self) -> DeclaredAccess:
        return DeclaredAccess.of_views(self.registry)
