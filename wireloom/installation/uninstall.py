"""Taking an installation's webhooks, finalizers and Leases off its clusters. It needs no Redis."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..api.app import App
from ..api.controller_registry import ControllerRegistry
from ..client.scope import Scope
from ..fleet.connections import Connections
from ..fleet.latches import LatchLease
from ..fleet.registration.graces import Graces
from ..fleet.registration.secret_finalizer import FINALIZER, MANAGED_BY, manager_of, tend_binding
from ..fleet.secret_formats import access_of, cluster_name, format_of
from ..fleet.shared_caches import always_on, list_secrets_and_profiles
from ..kube.client import KubeClient
from ..kube.config.cluster_profile import NoProvider
from ..kube.config.kubeconfig import KubeconfigError
from ..model.errors import WireloomError
from ..model.objects import Object, is_terminating, name_of
from ..settings import Settings
from .finalizer_release import limited, objects_with_finalizer, release, release_bindings, strip
from .lease_lock import DURATION, FinalizerScope, LeaseLock, LeaseRecord
from .pauses import Pauses
from .rollouts.ledger import LedgerLease
from .webhooks.configurations import Configurations

_REACH_TIMEOUT = 10.0
_CLUSTERS_AT_ONCE = 16


class Uninstaller:
    """Carries out `wireloom uninstall`. `tell` gets a line for each thing that is removed or left."""

    def __init__(
        self, settings: Settings, apps: Sequence[App], *, dry_run: bool, tell: Callable[[str], object]
    ) -> None:
        self._settings = settings
        registry = ControllerRegistry(apps, always_on(settings), Scope.of(settings))
        self._declared = map(LeaseRecord.for_controller, registry.controllers.values())
        self._may_have_webhooks = bool(registry.handlers)
        self._dry_run = dry_run
        self._tell = tell
        self._connections = Connections(settings)
        self._home = self._connections.home
        self._lease_lock = LeaseLock(self._home, settings)
        self._webhooks = Configurations(self._home, settings, settings.installation)
        self._scopes: set[tuple[str, FinalizerScope]] = set()  # each with its controller
        self.visited: list[str] = []  # the clusters that have been searched for finalizers

    def run(self) -> list[str]:
        """Returns what could not be done. The Leases, and those clusters' Secrets, then stay as they are."""
        self._connections.check_home()
        leases = self._lease_lock.read() if self._dry_run else self._once_stopped()
        ours = [record for record in leases.values() if self._is_ours(record)]
        # A Lease also knows of --only-cluster, which an APP does not.
        recorded, only = {record.name for record in ours}, self._settings.only_namespace
        for record in (*ours, *(one for one in self._declared if one.name not in recorded)):
            lease = leases.get(record.name)
            if lease and not (self._is_ours(lease) or lease.released or lease.age > DURATION):
                self._tell(f"Left the finalizers of controller {record.controller} to {lease.holder}")
            else:
                self._scopes.update(
                    (record.controller, part) for one in record.scopes for part in limited(one, only)
                )

        has_secret = self._webhooks.has_secret()
        self._may_have_webhooks |= has_secret
        at_home = self._attempt(self._settings.cluster_name, lambda: self._clean(self._settings.cluster_name))
        with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
            failures = [one for one in (at_home, *pool.map(self._see_to, self._secrets())) if one]
        for record in () if failures else ours:
            if any(limited(one, only) != [one] for one in record.scopes):
                self._tell(
                    f"Left the Lease {self._lease_lock.namespace}/{record.name}, "
                    "and the finalizers outside --only-namespace that it records"
                )
                continue
            if not self._dry_run:
                self._lease_lock.delete(record)
            self._removed(f"the Lease {self._lease_lock.namespace}/{record.name}")
        others = (
            Pauses(self._home, self._settings, self._settings.installation),
            LedgerLease(self._home, self._settings, self._settings.installation),
            Graces(self._home, self._settings),
            LatchLease(self._home, self._settings),
        )
        for notes in () if failures else others:
            if notes.exists():
                if not self._dry_run:
                    notes.delete()
                self._removed(f"the Lease {notes.namespace}/{notes.name}")
        if has_secret and not failures:
            if not self._dry_run:
                self._webhooks.delete_secret()
            self._removed(f"the Secret {'/'.join(self._webhooks.secret[1:])}")
        return failures

    def _once_stopped(self) -> dict[str, LeaseRecord]:
        """The Leases, as soon as it is plain that nothing renews ours."""
        first, deadline = self._lease_lock.read(), time.monotonic() + DURATION
        least = deadline - DURATION / 2  # Even an old Lease is watched, in case a clock is wrong.
        leases = first
        while held := [record for record in leases.values() if self._is_ours(record) and not record.released]:
            for record in held:
                if record != first.get(record.name):
                    raise WireloomError(f"{record.holder} is still running: stop all its processes first")
            now = time.monotonic()
            if now > deadline or (now > least and all(record.age > DURATION for record in held)):
                break
            time.sleep(0.25)
            leases = self._lease_lock.read()
        return leases

    def _is_ours(self, record: LeaseRecord) -> bool:
        return record.holder is not None and record.holder.installation == self._settings.installation

    def _secrets(self) -> Iterable[Object]:
        for secret in list_secrets_and_profiles(self._home, self._settings):
            if format_of(secret, self._settings) or manager_of(secret) == self._settings.installation:
                yield secret

    def _see_to(self, secret: Object) -> str:
        """A member first, and then its Secret, which is the only way to it."""
        name = cluster_name(secret, self._settings)
        failure = self._attempt(name, lambda: self._clean(name, secret)) if name else ""
        if failure and not is_terminating(secret):
            return failure
        if failure:
            self._tell(f"Gave up, since its Secret is being deleted, on {failure}")
        return self._attempt(self._settings.cluster_name, lambda: self._unmark(secret))

    def _attempt(self, cluster: str, work: Callable[[], None]) -> str:
        try:
            work()
        except NoProvider as error:
            self._tell(f"Passed over cluster {cluster}, whose ClusterProfile gives no way to it: {error}")
        except KubeconfigError as error:
            return f"cluster {cluster}: its credentials cannot be used: {error}"
        except WireloomError as error:
            return f"cluster {cluster}: {error}"
        return ""

    def _clean(self, cluster: str, secret: Object | None = None) -> None:
        scopes = sorted(one for one in self._scopes if not (secret and one[1].home_only))
        if not (scopes or self._may_have_webhooks):
            return
        labels = (secret["metadata"].get("labels") if secret else None) or {}
        installation = self._settings.installation
        with KubeClient(access_of(secret, self._settings) if secret else self._home.access) as api:
            api.version(timeout=_REACH_TIMEOUT)
            self.visited.append(cluster)
            for configuration in self._webhooks.remove_from(api, dry_run=self._dry_run):
                self._removed(f"{configuration} from cluster {cluster}")
            for controller, scope in scopes:
                for obj in objects_with_finalizer(
                    api, controller, scope, installation=installation, cluster=cluster, labels=labels
                ):
                    if not self._dry_run:
                        release(api, obj, scope.finalizer, manager=installation)
                    self._removed(f"{scope.finalizer} from {scope.kind} {cluster}/{name_of(obj)}")
            if not self._dry_run:
                release_bindings(api, scopes, installation=installation, at_home=secret is None)

    def _unmark(self, secret: Object) -> None:
        if manager_of(secret) == self._settings.installation:
            if not self._dry_run:
                strip(self._home, secret, FINALIZER, [MANAGED_BY], manager=self._settings.installation)
                tend_binding(self._home, secret["metadata"]["namespace"], self._settings, is_needed=False)
            self._removed(f"the finalizer and annotation from Secret {name_of(secret)}")

    def _removed(self, what: str) -> None:
        self._tell(f"{'Would remove' if self._dry_run else 'Removed'} {what}")
