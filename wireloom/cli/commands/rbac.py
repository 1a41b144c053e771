"""`wireloom rbac`."""

from collections.abc import Iterator, Sequence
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
    With --only-namespace it prints only roles and their bindings, for an account that exists.
    """
    manifests = account_manifests(apps, options, fleet, at_home=side == "home")
    if fleet.only_namespace:
        [account] = (one for one in manifests if one["kind"] == "ServiceAccount")
        manifests.remove(account)
        for note in _notes(account["metadata"], manifests, fleet.only_namespace):
            output.note(note)
    output.print_manifests(manifests)


def _notes(account: Object, roles: Sequence[Object], only: Sequence[str]) -> Iterator[str]:
    create = f"kubectl -n {account['namespace']} create serviceaccount {account['name']}"
    yield f"The account must exist: `{create}` makes it."
    for role in roles:
        if "rules" in role and (namespace := role["metadata"].get("namespace")) not in only:
            used = (one for rule in role["rules"] for one in rule.get("resources") or rule["nonResourceURLs"])
            what = f"a Role in namespace {namespace}" if namespace else "a ClusterRole"
            yield f"Beyond --only-namespace it needs {what}, for {', '.join(dict.fromkeys(used))}."


def account_manifests(
    apps: Sequence[App], options: RbacSettings, fleet: FleetSettings, *, at_home: bool
) -> list[Object]:
    from ...installation.rbac import rbac_of

    namespace, _, account = options.service_account.partition("/")
    return rbac_of(
        apps, fleet, at_home=at_home, installation=options.installation, namespace=namespace, account=account
    )
