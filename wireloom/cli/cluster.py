"""`wireloom cluster add` and `remove`. They talk only to the home cluster, and need no Redis."""

import re
from typing import Annotated

import typer

from ..model.errors import UsageError
from ..settings import FleetSettings, HomeSettings, MemberSettings
from . import output

_PART = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SECRET_NAME = re.compile(rf"(?=.{{1,242}}$){_PART}(\.{_PART})*")  # with room for "-kubeconfig"
_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"(?P<key>({_PART}(\.{_PART})*/)?{_WORD})(-|=(?P<value>({_WORD})?))")


def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The cluster's name in the fleet.")],
    *,
    member: MemberSettings,
    home: HomeSettings,
    fleet: FleetSettings,
) -> None:
    """Register a cluster, or rotate its credentials.

    One context of the member's kubeconfig is stored, with its files inlined, as the Secret
    NAME-kubeconfig in the home cluster's first --secret-namespace. Labels that it has already stay.
    """
    if not _SECRET_NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be part of a Secret's name: use lower-case letters, digits and '-'"
        )
    if not (member.from_kubeconfig or member.from_context):
        raise UsageError("say which cluster to add: give --from-kubeconfig FILE, --from-context NAME or both")
    labels = dict(map(_parse_label, member.label))

    from .kubeconfig_secrets import KubeconfigSecrets, member_kubeconfig

    kubeconfig = member_kubeconfig(member.from_kubeconfig or home.kubeconfig, member.from_context)
    output.say(KubeconfigSecrets(home, fleet).add(name, kubeconfig, labels))


def remove(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The cluster's name, or its Secret as NAMESPACE/SECRET.")
    ],
    *,
    home: HomeSettings,
    fleet: FleetSettings,
) -> None:
    """Delete the Secret that registers a cluster.

    Its caches and keys go. Nothing is sent to the cluster itself, so what operators made there stays.
    """
    from .kubeconfig_secrets import KubeconfigSecrets

    output.say(KubeconfigSecrets(home, fleet).remove(name))


def _parse_label(text: str) -> tuple[str, str | None]:
    if not (found := _LABEL.fullmatch(text)):
        raise UsageError(
            f"bad value {text!r} for --label: give KEY=VALUE as in region=eu, or KEY- to remove one"
        )
    return found["key"], found["value"]
