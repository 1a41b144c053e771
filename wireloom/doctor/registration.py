"""Whether the Secrets and ClusterProfiles give the members that were meant."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from ..fleet.cluster_profiles import profile_kinds
from ..fleet.registration.decision import DUPLICATE, UNUSABLE
from ..installation.members.roster import NO_PROVIDER, Refusal, Roster
from ..kube.client import KubeClient
from ..model.errors import WireloomError
from ..settings import Settings
from .findings import Finding, from_message
from .served_schemas import ServedSchemas


def check_members(
    roster: Roster, seen: Collection[str], settings: Settings, timeout: float
) -> Iterator[Finding]:
    """`roster` must be of the whole fleet. `seen` are the names of its clusters and of its refusals."""
    places = ", ".join(dict.fromkeys([*settings.secret_namespace, *settings.clusterprofile_namespace]))
    yield Finding(
        "ok", "members", f"Members beside home: {len(roster.clusters) - 1}, from namespace {places}."
    )
    yield from _check_places(roster.clusters[0].client, settings, timeout)
    for name in sorted(set(settings.only_cluster).difference(seen)):
        message = f"--only-cluster {name} matches no cluster."
        yield Finding("fault", "members", message, f"Choose from {', '.join(sorted(seen))}, or add it.")


def of_refusal(refusal: Refusal) -> Finding:
    text = f"The {refusal.source} is refused: {refusal.message}"
    if refusal.reason == DUPLICATE:  # The cluster itself is served, under its other name.
        return from_message("warning", "registration", text, "Delete one of the two.", refusal.name)
    if refusal.reason == NO_PROVIDER:
        remedy = "If it is to be a member, have its manager list a provider of the file."
        return from_message("warning", "registration", text, remedy, refusal.name)
    remedy = f"{'Correct' if refusal.reason == UNUSABLE else 'Rename or delete'} the {refusal.source}."
    return from_message("fault", "registration", text, remedy, refusal.name)


def _check_places(home: KubeClient, settings: Settings, timeout: float) -> Iterator[Finding]:
    """A misspelt namespace, or a missing CRD, looks like a fleet with no members."""
    for flag, names in (
        ("--secret-namespace", settings.secret_namespace),
        ("--clusterprofile-namespace", settings.clusterprofile_namespace),
    ):
        for name in names:
            if name != "*" and home.lacks_namespace(name, time.monotonic() + timeout):
                message = f"The namespace {name} does not exist, so no member is registered there."
                yield Finding("warning", "members", message, f"Create it, or correct {flag}.")
    with suppress(WireloomError):  # The cluster's own checks report that it has stopped answering.
        for kind in profile_kinds(settings)[:1]:
            if not ServedSchemas(home, timeout).other_versions(kind):
                message = "The home cluster does not serve ClusterProfiles."
                remedy = "Install their CRD, or leave out --clusterprofile-provider-file."
                yield Finding("warning", "members", message, remedy)
