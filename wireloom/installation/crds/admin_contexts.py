"""Which context of an administrator's kubeconfig is for which member."""

import os
from pathlib import Path

from ...kube.client import KubeClient
from ...kube.config import fields
from ...kube.config.addresses import address
from ...kube.config.documents import KubeconfigError
from ...kube.config.home import read_kubeconfig
from ...kube.config.kubeconfig import load_home
from ...model.errors import WireloomError
from ..members.roster import Cluster, probe


class AdminContexts:
    """Matches contexts to members by name or by server, so that no cluster outside the fleet is contacted.

    `kubeconfig` may list several files, as KUBECONFIG does. With `context`, that one is for any member.
    """

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig
        self._context = context
        self._servers = _servers_in(kubeconfig) if kubeconfig and not context else {}

    def connect(self, cluster: Cluster, timeout: float) -> KubeClient | None:
        """None if no context fits. Raises unless the one that does is seen to lead to that very cluster."""
        if not (context := self._context or self._match(cluster)):
            return None
        try:
            client = KubeClient(load_home(self._kubeconfig, context))
        except KubeconfigError as error:  # Its advice names the home cluster's flag.
            flag = "--from-kubeconfig" if self._kubeconfig else "--kubeconfig"
            raise KubeconfigError(str(error).replace("--kubeconfig", flag)) from None
        with client:  # Closing the client only drops its idle connections.
            admin = probe(cluster.member, client, timeout)
        if admin.error:
            raise WireloomError(f"with the context {context}: {admin.error}")
        ours, theirs = cluster.member.identity, admin.member.identity
        if ours and theirs:
            if ours != theirs:
                raise WireloomError(
                    f"the context {context} leads to another cluster than {cluster.source}: "
                    "name the right one with --cluster and --from-context"
                )
        elif not (self._context or _is_same_server(client.access.server, cluster)):
            raise WireloomError(
                f"the context {context} has another server than {cluster.source}, and their identities "
                "cannot be compared: if it is that cluster, say so with --cluster and --from-context"
            )
        return client

    def _match(self, cluster: Cluster) -> str:
        if cluster.name in self._servers:
            return cluster.name
        found = [name for name, server in self._servers.items() if _is_same_server(server, cluster)]
        if len(found) > 1:
            raise WireloomError(
                f"the contexts {', '.join(found)} all have its server: "
                "choose one with --cluster and --from-context"
            )
        return found[0] if found else ""


def _is_same_server(server: str, cluster: Cluster) -> bool:
    return (given := address(server)) is not None and given == address(cluster.client.access.server)


def _servers_in(kubeconfig: str) -> dict[str, str]:
    """By context."""
    try:
        files = [read_kubeconfig(Path(name).expanduser()) for name in kubeconfig.split(os.pathsep) if name]
    except KubeconfigError as error:
        raise KubeconfigError(f"{error}: correct --from-kubeconfig") from None
    servers = {name: one.text("server") for name, one in fields.entries(files, "cluster").items()}
    contexts = fields.entries(files, "context")
    return {name: servers.get(one.text("cluster"), "") for name, one in contexts.items()}
