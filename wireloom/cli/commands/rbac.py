"""`wireloom rbac`."""

from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from ... import output
from ...api.app import App
from ...model.objects import Object
from ...settings import FleetSettings, RbacSettings
from ..flags import Apps

# Not in RbacSettings, since no field can be called `for`.
_Side = Annotated[
    Literal["home", "member"],
    typer.Option("--for", envvar="WIRELOOM_FOR", help="Which cluster the roles are for."),
]


def rbac(apps: Apps, *, side: _Side = "home", options: RbacSettings, fleet: FleetSettings) -> None:
    """Print a service account, and the least that it needs to run the APPs.

    It needs no cluster. Give it the APPs and the settings that the roles will have.
    """
    output.print_manifests(account_manifests(apps, options, fleet, at_home=side == "home"))


def account_manifests(
    apps: Sequence[App], options: RbacSettings, fleet: FleetSettings, *, at_home: bool
) -> list[Object]:
    from ...installation.rbac import rbac_of

    namespace, _, account = (options.service_account or "wireloom/").partition("/")
    return rbac_of(
        apps, fleet, at_home=at_home, installation=options.installation, namespace=namespace, account=account
    )
