"""A real Kubernetes API server."""

import base64
import contextlib
import http.client
import secrets
import ssl
from collections.abc import Sequence

from ...model.errors import UsageError
from ...model.yaml_text import to_yaml
from ..ports import LOOPBACK
from .etcd import Etcd
from .server import Server

# User: group. The second administrator is for rotating credentials; "limited" has only what RBAC grants.
_USERS = {"admin": "system:masters", "admin2": "system:masters", "limited": None}

_READY_PATHS = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")


class ApiServer(Server):
    """kube-apiserver with RBAC on. Several can share one etcd, and each is a cluster of its own.

    No controllers run: nothing collects garbage, finishes deleting a namespace or schedules a Pod.
    """

    program = "kube-apiserver"
    grace = 0.0  # It keeps nothing itself, and a graceful exit waits up to a minute for watches.

    def __init__(self, etcd: Etcd, name: str, extra_args: Sequence[str] = ()) -> None:
        from . import certificates  # Slow to import, and `wireloom run` never needs it.

        super().__init__(f"the API server {name!r}", extra_args)
        self.name = name
        self.etcd = etcd
        # Random, so that a new server does not inherit the objects of an earlier one of the same name.
        self.etcd_prefix = f"/{secrets.token_hex(8)}"
        self.kubeconfig = self.folder / "kubeconfig"
        self._certificates = certificates.generate()
        self._tokens = {user: secrets.token_hex(24) for user in _USERS}
        self._tls = ssl.create_default_context(cadata=self._certificates.authority.decode())

    @property
    def url(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"

    @property
    def authority(self) -> bytes:
        """The CA, in PEM, that vouches for this server to its clients and to its kubelets."""
        return self._certificates.authority

    def kubeconfig_for(self, user: str) -> str:
        """A self-contained kubeconfig for "admin", "admin2" or "limited"."""
        if user not in self._tokens:
            raise UsageError(f"a local API server has no user {user!r}: use one of {', '.join(_USERS)}")
        authority = base64.b64encode(self._certificates.authority).decode()
        login = f"{user}@{self.name}"  # Unique, so that KUBECONFIG can list several of these files.
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {"name": self.name, "cluster": {"server": self.url, "certificate-authority-data": authority}}
            ],
            "users": [{"name": login, "user": {"token": self._tokens[user]}}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": login}}],
            "current-context": self.name,
        }
        return to_yaml(config)

    def _prepare(self) -> list[str]:
        self._write(self.kubeconfig.name, self.kubeconfig_for("admin").encode())
        account_key = self._write("service-account.key", self._certificates.service_account_key)
        serving_key = self._write("serving.key", self._certificates.serving_key)
        kubelet_client = self._write("kubelet-client.crt", self._certificates.kubelet_client_certificate)
        return [
            f"--etcd-servers={self.etcd.url}",
            f"--etcd-prefix={self.etcd_prefix}",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--advertise-address={LOOPBACK}",
            "--endpoint-reconciler-type=none",  # Endpoints may not have a loopback address.
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--tls-cert-file={self._write('serving.crt', self._certificates.serving_certificate)}",
            f"--tls-private-key-file={serving_key}",
            f"--kubelet-client-certificate={kubelet_client}",
            f"--kubelet-client-key={serving_key}",
            f"--token-auth-file={self._write('tokens.csv', self._token_table().encode())}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={account_key}",
            f"--service-account-signing-key-file={account_key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--disable-admission-plugins=ServiceAccount",  # No controller makes the default accounts.
            "--allow-privileged=true",
        ]

    def _token_table(self) -> str:
        rows = (filter(None, (self._tokens[user], user, user, group)) for user, group in _USERS.items())
        return "".join(",".join(row) + "\n" for row in rows)

    def _write(self, name: str, content: bytes) -> str:
        path = self.folder / name
        path.touch(mode=0o600)
        # Clients may be reading the kubeconfig during a restart.
        if path.read_bytes() != content:
            path.write_bytes(content)
        return str(path)

    def _is_ready(self) -> bool:
        connection = http.client.HTTPSConnection(LOOPBACK, self.port, timeout=5, context=self._tls)
        with contextlib.closing(connection):
            for path in _READY_PATHS:
                connection.request("GET", path, headers={"Authorization": f"Bearer {self._tokens['admin']}"})
                response = connection.getresponse()
                response.read()
                if response.status != http.HTTPStatus.OK:
                    return False
        return True
