"""Telling one cluster from another."""

from ..kube.client import KubeClient
from ..model.errors import Forbidden, NotFound
from ..model.kinds import NAMESPACE


def identity_of(client: KubeClient, *, timeout: float = 10) -> str:
    """What tells one cluster from another, or "" if its credentials may not see that.

    `timeout` begins once there are credentials, since a plugin may take longer than a server should.
    """
    client.authenticator.log_in(timeout)
    try:
        return str(client.get(NAMESPACE, "", "kube-system", timeout=timeout)["metadata"]["uid"])
    except (Forbidden, NotFound):
        return ""
