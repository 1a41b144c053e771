"""API clients for the members of the fleet. Credentials come from the home cluster, never from Redis."""

from ..kube.client import KubeClient
from ..kube.kubeconfig import load_home
from ..model.errors import ApiError, Forbidden, NotFound, Unreachable, WireloomError
from ..model.kinds import Kind
from ..settings import Settings
from ..store.registry import Member
from .conventions import SECRET, access_of

_NAMESPACE = Kind("v1", "Namespace")


def identity_of(client: KubeClient, *, timeout: float = 10) -> str:
    """What tells one cluster from another, or "" if its credentials may not see that."""
    try:
        return str(client.get(_NAMESPACE, "", "kube-system", timeout=timeout)["metadata"]["uid"])
    except (Forbidden, NotFound):
        return ""


class Connections:
    """Thread-safe, and safe to carry across a fork."""

    def __init__(self, settings: Settings) -> None:
        self.home = KubeClient(load_home(settings.kubeconfig, settings.context))
        self._settings = settings
        self._known: dict[str, tuple[object, KubeClient]] = {}

    def check_home(self) -> str:
        """The home cluster's identity, or an error that says what to do."""
        try:
            return identity_of(self.home)
        except (Unreachable, ApiError) as error:
            raise WireloomError(
                f"the home cluster cannot be used ({error}): start it, or correct --kubeconfig and --context"
            ) from None

    def client(self, member: Member) -> KubeClient:
        """The same one for as long as the member's credentials are the same."""
        if member.secret is None:
            return self.home
        secret, client = self._known.get(member.name, (None, None))
        if client is None or secret != member.secret:
            body = self.home.get(SECRET, member.secret.namespace, member.secret.name)
            access = access_of(body, self._settings)
            client = client if client and client.access == access else KubeClient(access)
            self._known[member.name] = member.secret, client
        return client
