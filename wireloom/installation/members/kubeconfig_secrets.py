"""The kubeconfig Secrets of the home cluster. No message here quotes one."""

import base64
from collections.abc import Mapping

from ...fleet import secret_formats
from ...fleet.cluster_profiles import is_profile
from ...fleet.connections import Connections
from ...fleet.registration.secret_finalizer import REMOVED
from ...fleet.secret_formats import SECRET, SUFFIX
from ...fleet.shared_caches import list_secrets_and_profiles
from ...kube.config.kubeconfig import KubeconfigError, self_contained
from ...model.errors import UsageError, WireloomError
from ...model.names import DOMAIN
from ...model.objects import Object, is_terminating
from ...settings import FleetSettings, HomeSettings, Settings

MANAGER = "wireloom-cli"
_DEFAULT_NAMESPACE = "wireloom"
_TOKEN = f"{DOMAIN}/member-token"
_UNMARKED: Object = {secret_formats.REMOVE: None, REMOVED: None}  # A removal may have been cut short.


def member_kubeconfig(path: str | None, context: str | None) -> str:
    try:
        return self_contained(path, context)
    except KubeconfigError as error:  # Its advice names the home cluster's flag.
        raise KubeconfigError(str(error).replace("--kubeconfig", "--from-kubeconfig")) from None


class KubeconfigSecrets:
    """Finds, creates and updates the Secrets, refusing any that a watcher would refuse."""

    def __init__(self, home: HomeSettings, fleet: FleetSettings) -> None:
        self._home_name = home.cluster_name
        self._fleet = fleet
        self._connections = Connections(Settings.model_construct(**dict(home), **dict(fleet)))
        self.home = self._connections.home

    def add(self, name: str, kubeconfig: str, labels: Mapping[str, str | None], *, token: str = "") -> str:
        """Returns what it did, in words.

        A label whose value is None is removed. `token` is the member's Secret behind the kubeconfig.
        """
        secret = self._manifest(name, kubeconfig, labels)
        notes = {_TOKEN: token} if token else {}
        cluster, own = self._cluster_of(secret), self._to_replace(secret)
        if not own:
            secret["metadata"]["annotations"] = notes
            self.home.create_with_namespace(secret, manager=MANAGER)
            return (
                f"Added {cluster}, as the Secret {path_of(secret)}. `wireloom cluster list` shows its health."
            )
        metadata = own["metadata"]
        changes = {"uid": metadata["uid"], "labels": dict(labels), "annotations": _UNMARKED | notes}
        patch = {"metadata": changes, "data": secret["data"]}
        self.home.patch(SECRET, metadata["namespace"], metadata["name"], patch, manager=MANAGER)
        return f"Updated {cluster}, in the Secret {path_of(own)}."

    def token_to_replace(self, name: str, kubeconfig: str) -> str:
        """The `token` of an earlier `add`, if any. Raises if this `add` would be refused."""
        return token_of(self._to_replace(self._manifest(name, kubeconfig, {})) or {"metadata": {}})

    def to_remove(self, name: str, *, may_be_gone: bool) -> Object | None:
        if name == self._home_name:
            raise UsageError(f"{name} is the home cluster, which is always a member")
        secrets = self.all()
        matches = [one for one in secrets if name in (self._cluster_of(one), path_of(one))]
        if not matches and not may_be_gone:
            known = ", ".join(sorted({str(self._cluster_of(one)) for one in secrets})) or "none"
            raise WireloomError(
                f"no Secret in {', '.join(self._fleet.secret_namespace)} registers {name!r} "
                f"(there are {known}): correct the name, or --secret-namespace"
            )
        if matches and all(map(is_profile, matches)):
            raise WireloomError(
                f"{name} is registered by the ClusterProfile {path_of(matches[0])}, which is its manager's: "
                "once that has deleted it, run this again with --from-kubeconfig to take our finalizers off"
            )
        matches = [one for one in matches if not is_profile(one)]
        if len(matches) > 1:
            raise WireloomError(
                f"several Secrets name {name}: remove {' or '.join(map(path_of, matches))} by that name"
            )
        return matches[0] if matches else None

    def _to_replace(self, secret: Object) -> Object | None:
        cluster = self._check(secret)
        rivals = [one for one in self.all() if self._cluster_of(one) == cluster]
        if not rivals:
            return None
        own = [one for one in rivals if _is_alike(one, secret, self._fleet)]
        if not own and is_profile(rivals[0]):
            raise WireloomError(
                f"{cluster} is registered by the ClusterProfile {path_of(rivals[0])}: choose another name"
            )
        if not own:
            raise WireloomError(
                f"{cluster} is registered by the Secret {path_of(rivals[0])}, in another tool's convention: "
                f"change that Secret, or first run `wireloom cluster remove {cluster}`"
            )
        if is_terminating(own[0]):
            raise WireloomError(f"{cluster} is being removed: add it again once a watcher has finished that")
        return own[0]

    def _manifest(self, name: str, kubeconfig: str, labels: Mapping[str, str | None]) -> Object:
        namespace = next((one for one in self._fleet.secret_namespace if one != "*"), _DEFAULT_NAMESPACE)
        kept = {label: value for label, value in labels.items() if value is not None}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name + SUFFIX, "namespace": namespace, "labels": kept},
            "data": {"value": base64.b64encode(kubeconfig.encode()).decode()},
        }

    def _check(self, secret: Object) -> str:
        """Judge a Secret as a watcher would, and return its cluster's name."""
        cluster = self._cluster_of(secret)
        if cluster is None:
            raise UsageError(
                "a name that ends in -user is Cluster API's, and registers nothing: choose another"
            )
        if cluster == self._home_name:
            raise UsageError(f"{cluster} is the home cluster's name: choose another")
        try:
            secret_formats.access_of(secret, self._fleet)
        except KubeconfigError as error:
            raise KubeconfigError(
                f"{cluster} was not added, since watchers would refuse it: {error}"
            ) from None
        return cluster

    def all(self) -> list[Object]:
        """Those that name a cluster, with the usable ClusterProfiles, oldest first."""
        self._connections.check_home()
        named = filter(self._cluster_of, list_secrets_and_profiles(self.home, self._fleet))
        return sorted(named, key=lambda one: one["metadata"]["creationTimestamp"])

    def _cluster_of(self, secret: Object) -> str | None:
        if is_profile(secret):
            return secret_formats.name_asked_by(secret, self._fleet)
        return secret_formats.cluster_name(secret, self._fleet)


def _is_alike(one: Object, other: Object, fleet: FleetSettings) -> bool:
    return secret_formats.format_of(one, fleet) == secret_formats.format_of(other, fleet)


def token_of(secret: Object) -> str:
    return str(secret["metadata"].get("annotations", {}).get(_TOKEN, ""))


def path_of(secret: Object) -> str:
    return f"{secret['metadata']['namespace']}/{secret['metadata']['name']}"
