"""`wireloom cluster remove`. The Secret goes last, so a removal that is cut short can be repeated."""

import time
from collections.abc import Callable
from contextlib import suppress

from ... import output
from ...fleet import secret_formats
from ...fleet.registration import secret_finalizer
from ...fleet.registration.departures import PATIENCE
from ...fleet.secret_formats import SECRET
from ...kube.auth.access import Access
from ...kube.client import KubeClient
from ...model.errors import Forbidden, NotFound, UsageError, WireloomError
from ...model.objects import Object, is_terminating
from ...settings import FleetSettings
from .. import finalizer_release
from ..lease_lock import DURATION, LeaseLock, LeaseRecord
from .account import revoke
from .kubeconfig_secrets import MANAGER, KubeconfigSecrets, path_of, token_of
from .release import PROBE_TIMEOUT, MemberRelease, are_same, identify, stored_access

_POLL = 0.25
_LONGEST_WAIT = 2 * PATIENCE + 15  # The watcher may wait that long for departure controllers, and for keys.


class ClusterRemoval:
    """Waits for a cluster's departure, then removes our finalizers, its token and its Secret.

    `admin` is an administrator's access to the member, if the user has given one.
    """

    def __init__(
        self,
        secrets: KubeconfigSecrets,
        secret: Object,
        fleet: FleetSettings,
        installation: str,
        admin: Access | None,
    ) -> None:
        self._secrets = secrets
        self._home = secrets.home
        self._secret = secret
        self._where = (SECRET, secret["metadata"]["namespace"], secret["metadata"]["name"])
        self._fleet = fleet
        self._name = secret_formats.cluster_name(secret, fleet) or ""
        self._installation = secret_finalizer.manager_of(secret) or installation
        self._admin = admin
        self._lease_lock = LeaseLock(self._home, fleet)

    def run(self) -> None:
        self._check_admin()
        self._await_departure(self._mark())
        again = f"To take them off, run `wireloom cluster remove {self._name} --from-kubeconfig FILE`"
        self._attempt(
            f"our finalizers may be left in the cluster, where deletions would hang, "
            f"and any webhooks of ours, which would refuse writes. {again}",
            self._release,
        )
        if token := token_of(self._secret):
            left = f"its token may be valid until you delete the Secret {token} in the cluster"
            self._attempt(left, lambda: self._revoke(token))
        self._delete_secret()

    def _check_admin(self) -> None:
        """A kubeconfig of another cluster would have that one's finalizers taken off."""
        if self._admin and (stored := stored_access(self._secret, self._fleet)):
            given, member = identify(self._admin), identify(stored)
            if given.identity and not are_same(given, member):
                raise UsageError(
                    f"the given kubeconfig leads to {given.address}, which cannot be shown to be cluster "
                    f"{self._name} at {member.address}: correct --from-kubeconfig and --from-context"
                )

    def _mark(self) -> Object:
        uid = self._secret["metadata"]["uid"]
        patch = {"metadata": {"uid": uid, "annotations": {secret_formats.REMOVE: uid}}}
        return self._home.patch(*self._where, patch, manager=MANAGER)

    def _await_departure(self, secret: Object) -> None:
        """Wait for the watcher's answer, for as long as a watcher shows signs of life."""
        began = last_renewal = time.monotonic()
        lease = self._registration()
        while (unfinished := secret["metadata"]["annotations"].get(secret_finalizer.REMOVED)) is None:
            if (latest := self._registration()) != lease:
                lease, last_renewal = latest, time.monotonic()
            is_alive = lease is not None and not lease.released and lease.age < DURATION
            has_gone_quiet = time.monotonic() - last_renewal > (DURATION if is_alive else DURATION / 2)
            if has_gone_quiet or time.monotonic() - began > _longest_wait(secret, has_watcher=is_alive):
                _not_done("no watcher has confirmed it, so departure controllers may not have run")
                return
            time.sleep(_POLL)
            try:
                secret = self._home.get(*self._where)
            except NotFound:
                return
            if not secret_formats.is_marked_for_removal(secret):
                raise WireloomError(f"{self._name} has been added again meanwhile, and so stays")
        if unfinished:
            _not_done(f"these departure controllers did not finish: {unfinished.replace(',', ', ')}")

    def _registration(self) -> LeaseRecord | None:
        with suppress(Forbidden):
            return self._lease_lock.read().get(LeaseRecord.for_registration(self._installation).name)
        return None

    def _release(self) -> None:
        labels = self._secret["metadata"].get("labels") or {}
        was_managed = secret_finalizer.manager_of(self._secret) is not None
        release = MemberRelease(self._secrets, self._fleet, self._installation, self._name)
        release.run(self._member_access, labels, must_have_leases=was_managed)

    def _revoke(self, token: str) -> None:
        with KubeClient(self._member_access()) as api:
            try:
                revoked = revoke(api, token, timeout=PROBE_TIMEOUT)
            except Forbidden:
                raise WireloomError("that takes an administrator, as --from-kubeconfig can give") from None
        output.say(
            f"The token of {token} is revoked." if revoked else f"The cluster has no token {token} of ours."
        )

    def _delete_secret(self) -> None:
        with suppress(NotFound):
            secret = self._home.get(*self._where)
            if secret["metadata"]["uid"] != self._secret["metadata"]["uid"]:
                raise WireloomError(
                    f"the Secret {path_of(secret)} has been made again: stop whatever makes it"
                )
            if secret_finalizer.manager_of(secret):
                finalizer_release.strip(self._home, secret, secret_finalizer.FINALIZER, [], manager=MANAGER)
            left = self._home.delete(*self._where, uid=secret["metadata"]["uid"])
            if left and (finalizers := left["metadata"].get("finalizers")):
                _not_done(f"the Secret stays until others have taken off {', '.join(finalizers)}")
        output.say(f"Deleted the Secret {path_of(self._secret)}, of {self._name}.")

    def _member_access(self) -> Access:
        return self._admin or secret_formats.access_of(self._secret, self._fleet)

    def _attempt(self, consequence: str, step: Callable[[], None]) -> None:
        try:
            step()
        except WireloomError as error:
            _not_done(f"{consequence}. The cause: {error}")


def _longest_wait(secret: Object, *, has_watcher: bool) -> float:
    """A watcher answers only on a live Secret that it manages. Otherwise the departure's time must do."""
    if secret_finalizer.manager_of(secret) and not is_terminating(secret):
        return _LONGEST_WAIT
    return PATIENCE if has_watcher else 0


def _not_done(what: str) -> None:
    output.note(f"Not done: {what}.")
