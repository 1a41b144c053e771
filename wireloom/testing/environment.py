"""Setting up one test's clusters and runtime, and taking them down."""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..api.app import App
from ..client.direct import Client
from ..fleet.secret_formats import SUFFIX
from ..inprocess.engine import Engine
from ..installation import waking
from ..installation.rbac import rbac_of
from ..local import ApiServer
from ..local.ports import LOOPBACK, free_port
from ..manifests.crds import crds_of
from ..model.errors import UsageError
from ..model.objects import namespace_manifest
from ..settings import Settings
from .accounts import install_account
from .crds import CrdSource, read_crds
from .servers import Servers

if TYPE_CHECKING:
    from .admission import Admission

HOME_NAME = "mgmt"
SECRET_NAMESPACE = "wireloom"
_MEMBER_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")

Labels = Mapping[str, str]


@dataclass(frozen=True)
class BorrowedCluster:
    server: ApiServer
    admin: Client
    operator_kubeconfig: str


class Environment:
    """One test's borrowed servers with their CRDs and roles, and the `Engine` that runs on them."""

    engine: Engine
    admission: "Admission | None" = None  # None if no handler is served

    def __init__(
        self,
        servers: Servers,
        folder: Path,
        apps: Sequence[App],
        *,
        crds: CrdSource | Iterable[CrdSource],
        beside: Path,
        rbac: bool,
        webhooks: bool | None,
    ) -> None:
        for app in apps:
            if not isinstance(app, App):
                hint = ": call it with its settings" if callable(app) else ""
                raise UsageError(f"wireloom_fleet takes Apps, not {app!r}{hint}")
        if not (webhooks is None or isinstance(webhooks, bool)):
            raise UsageError(f"webhooks= takes True, False or None, not {webhooks!r}")
        declared = (one for app in apps for one in app._handlers)
        serves = webhooks is not False and any(webhooks or not one.optional for one in declared)
        self._with_optional = bool(webhooks)
        self._servers = servers
        self.apps = apps
        self._rbac = rbac
        given = [*crds_of(apps), *read_crds(crds, beside)]  # the test's own come last, and so win
        self._crds = {crd["metadata"]["name"]: crd for crd in given}
        self._cleanup = ExitStack()
        self._kubeconfig = folder / "operator.kubeconfig"
        # Built without validation, which would let the developer's own WIRELOOM_* variables in.
        self._settings = Settings.model_construct(
            redis=servers.redis.url,
            installation=f"test-{secrets.token_hex(4)}",
            kubeconfig=str(self._kubeconfig),
            cluster_name=HOME_NAME,
            secret_namespace=(SECRET_NAMESPACE,),
            removal_grace=0.0,
            webhook_url=f"https://{LOOPBACK}:{free_port()}" if serves else "",
            # These two write in the background, at moments that no test could count on.
            secret_finalizer=False,
            clustername_configmap=False,
        )
        self.clusters: dict[str, BorrowedCluster] = {}

    def open(self, members: Iterable[str] | Mapping[str, Labels]) -> None:
        if isinstance(members, str):
            raise UsageError(f'members= takes a list or a dict, as in members=["{members}"]')
        labelled = dict(members) if isinstance(members, Mapping) else {name: {} for name in members}
        self._add([HOME_NAME, *map(_checked, labelled)])
        for name, labels in labelled.items():
            self.register(name, labels)
        self._kubeconfig.touch(mode=0o600)
        self._kubeconfig.write_text(self.clusters[HOME_NAME].operator_kubeconfig)
        self.engine = Engine(self._settings, self.apps)
        self._cleanup.enter_context(waking.by_default_in(self.engine.store))
        self._cleanup.callback(self.engine.close)
        # Only Redis needs a name for each test. Field managers are as they will be in production.
        self.engine.runtime.installation = Settings.model_fields["installation"].default
        self.engine.runtime.brakes_withdrawals = False  # In a fleet of two, most would be held.
        self.engine.store.queue.open_now()
        self.engine.start_watcher()
        if self._settings.webhook_url:
            from .admission import Admission  # Only a test with handlers pays for importing a server.

            self.admission = Admission(self.engine, self.apps, with_optional=self._with_optional)
            self._cleanup.callback(self.admission.close)

    def close(self) -> None:
        self._cleanup.close()

    def register(self, name: str, labels: Labels) -> None:
        if _checked(name) not in self.clusters:
            self._add([name])
        secret = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": f"{name}{SUFFIX}", "namespace": SECRET_NAMESPACE, "labels": dict(labels)},
            "stringData": {"value": self.clusters[name].operator_kubeconfig},
        }
        self.clusters[HOME_NAME].admin.apply(secret, force=True)

    def _add(self, names: Sequence[str]) -> None:
        borrowed = self._servers.borrow(len(names))
        self._cleanup.callback(self._servers.give_back, borrowed)
        for name, one in zip(names, borrowed, strict=True):
            one.crds.serve_only(self._crds)
            self.clusters[name] = self._furnish(one.server, at_home=name == HOME_NAME)

    def _furnish(self, server: ApiServer, *, at_home: bool) -> BorrowedCluster:
        admin = self._cleanup.enter_context(Client(server.kubeconfig))
        # Named after this test, since a server remembers an earlier account for a moment.
        roles = rbac_of(self.apps, self._settings, at_home=at_home, installation=self._settings.installation)
        for namespace in {one["metadata"].get("namespace") for one in roles} - {None, "default"}:
            admin.apply(namespace_manifest(namespace))
        login = install_account(server, roles) if self._rbac else server.kubeconfig_for("admin")
        return BorrowedCluster(server, admin, login)


def _checked(member: str) -> str:
    if member == HOME_NAME:
        raise UsageError(
            f"{HOME_NAME!r} is the home cluster, which is always there: give members other names"
        )
    if not (isinstance(member, str) and _MEMBER_NAME.fullmatch(member)):
        raise UsageError(f"{member!r} cannot name a member: use lower-case letters, digits and '-'")
    return member
