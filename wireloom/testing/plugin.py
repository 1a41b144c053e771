"""The pytest plugin. Every project that has Wireloom installed loads it, so the fixtures do the importing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .fleet import Fleet
    from .servers import Servers


@pytest.fixture(scope="session")
def _wireloom_servers() -> Iterator[Servers]:
    from .servers import Servers

    with closing(Servers()) as servers:
        yield servers


@pytest.fixture
def wireloom_fleet(
    _wireloom_servers: Servers, request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Fleet]]:
    """Start apps on empty clusters.

    `wireloom_fleet(*apps, members=(), crds=(), rbac=True, webhooks=None)` gives a Fleet.
    """
    from .environment import Environment
    from .fleet import Fleet

    with ExitStack() as cleanup:

        def start(
            *apps: Any, members: Any = (), crds: Any = (), rbac: bool = True, webhooks: bool | None = None
        ) -> Fleet:
            __tracebackhide__ = True
            folder = tmp_path_factory.mktemp("wireloom")
            environment = Environment(
                _wireloom_servers,
                folder,
                apps,
                crds=crds,
                beside=request.path.parent,
                rbac=rbac,
                webhooks=webhooks,
            )
            cleanup.callback(environment.close)
            environment.open(members)
            fleet = Fleet(environment)
            cleanup.callback(fleet._check_handlers)
            return fleet

        yield start
