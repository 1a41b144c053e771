"""`wireloom cluster add`, `remove` and `move-home`. Only the last needs Redis."""

import re
from typing import Annotated

import typer

from ... import output
from ...installation.private_redis import open_store
from ...model.errors import UsageError, WireloomError
from ...settings import (
    AccountSettings,
    AdminSettings,
    FleetSettings,
    HomeSettings,
    InstallationSettings,
    MemberSettings,
    Settings,
    StoreSettings,
)
from ..flags import Apps
from .rbac import account_manifests

_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SECRET_NAME = re.compile(rf"(?=.{{1,242}}$){_PART}(\.{_PART})*")  # with room for "-kubeconfig"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"(?P<key>({_PART}(\.{_PART})*/)?{_WORD})(-|=(?P<value>({_WORD})?))")


def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The cluster's name in the fleet.")],
    apps: Apps,
    *,
    member: MemberSettings,
    account: AccountSettings,
    home: HomeSettings,
    fleet: FleetSettings,
) -> None:
    """Register a cluster, or rotate its credentials.

    One context of the member's kubeconfig is stored, with its files inlined, as the Secret
    NAME-kubeconfig in the home cluster's first --secret-namespace. Labels that it has already stay.

    With --create-account that context only serves to make a service account, with the least that
    the APPs need. Give it the APPs and the settings that the roles have.
    """
    if not _SECRET_NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be part of a Secret's name: use lower-case letters, digits and '-'"
        )
    if not (member.from_kubeconfig or member.from_context):
        raise UsageError("say which cluster to add: give --from-kubeconfig FILE, --from-context NAME or both")
    if (apps or account.service_account) and not account.create_account:
        raise UsageError(
            "APPs and --service-account describe the account that --create-account makes: "
            "give that too, or leave them out to store the kubeconfig's own credentials"
        )
    labels = dict(map(_parse_label, member.label))

    from ...installation.members.account import MemberAccount, with_token
    from ...installation.members.kubeconfig_secrets import KubeconfigSecrets, member_kubeconfig

    source = member.from_kubeconfig or home.kubeconfig, member.from_context
    kubeconfig, secrets = member_kubeconfig(*source), KubeconfigSecrets(home, fleet)
    if not account.create_account:
        output.say(secrets.add(name, kubeconfig, labels))
        return

    # First, so that a refusal at home leaves the member untouched.
    old_token = secrets.token_to_replace(name, with_token(kubeconfig, "to-come"))
    made = MemberAccount(*source, account_manifests(apps, account, fleet, at_home=False))
    made.create()
    with made.new_login(kubeconfig) as (login, token):
        added = secrets.add(name, login, labels, token=token)
    output.say(added)
    output.say(f"It logs in as the service account {made}, with the token of its Secret {token}.")
    made.prune()
    if not apps:
        output.note("No APP was named, so that account can only fill the shared caches.")
    if old_token and made.revoke(old_token):
        output.say(f"The token of {old_token} is revoked.")


def remove(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The cluster's name, or its Secret as NAMESPACE/SECRET.")
    ],
    *,
    admin: AdminSettings,
    who: InstallationSettings,
    home: HomeSettings,
    fleet: FleetSettings,
) -> None:
    """Take a cluster out of the fleet for good.

    The departure controllers run, its keys stop, our webhooks go, our finalizers come off its objects with no
    clean-up, the token of `cluster add` is revoked, and its Secret is deleted. What operators made there
    stays. It finishes even if the cluster is dead, and says what it could not do. Once the Secret has gone,
    it can still take the webhooks and finalizers off, given --from-kubeconfig or --from-context.
    """
    from ...installation.members.kubeconfig_secrets import KubeconfigSecrets, member_kubeconfig
    from ...installation.members.release import MemberRelease
    from ...installation.members.removal import ClusterRemoval
    from ...kube.config.kubeconfig import load_home

    access = None
    if admin.from_kubeconfig or admin.from_context:
        source = admin.from_kubeconfig or home.kubeconfig, admin.from_context
        member_kubeconfig(*source)  # Only to check it, with errors that name these flags.
        access = load_home(*source)
    secrets = KubeconfigSecrets(home, fleet)
    if secret := secrets.to_remove(name, may_be_gone=access is not None):
        ClusterRemoval(secrets, secret, fleet, who.installation, access).run()
    elif access:
        output.say(f"No Secret registers {name}, so only our webhooks and finalizers are looked for.")
        MemberRelease(secrets, fleet, who.installation, name).run(lambda: access, {}, must_have_leases=True)


def move_home(*, where: StoreSettings, home: HomeSettings) -> None:
    """Make the cluster of --kubeconfig and --context the installation's home.

    Stop the watchers, workers and webhooks first. Every cluster's caches and keys are dropped from Redis, and
    are built again from the new home's Secrets. No cluster is changed: `uninstall` releases the old ones.
    """
    from ...fleet.connections import Connections
    from ...installation.home import cluster_id
    from ...store.membership.home_pin import HomePin

    store, connections = open_store(where), Connections(Settings.model_construct(**dict(home)))
    new = cluster_id(connections.home.access, connections.check_home())
    if HomePin(store.connection).other_home(new, pin=False) is None:
        output.say(
            f"Installation {where.installation} has no other home than {new.address}: nothing to move."
        )
        return
    running = {str(one.role) for one in store.heartbeats.alive() if one.role != "scheduler"}
    if running := running | {"webhook" for _ in store.webhook_replicas.alive()}:
        raise WireloomError(
            f"a {' and a '.join(sorted(running))} of the old home cluster still run: stop them first"
        )
    HomePin(store.connection).move(new)
    output.say(f"The home cluster of installation {where.installation} is now {new.address}.")


def _parse_label(text: str) -> tuple[str, str | None]:
    if not (found := _LABEL.fullmatch(text)):
        raise UsageError(
            f"bad value {text!r} for --label: give KEY=VALUE as in region=eu, or KEY- to remove one"
        )
    return found["key"], found["value"]
