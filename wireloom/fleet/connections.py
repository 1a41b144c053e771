"""API clients for the members of the fleet. Credentials come from the home cluster, never from Redis."""

import os
from contextlib import suppress
from dataclasses import replace

from ..client.read_only import WriteBlockingClient
from ..client.scope import Scope
from ..kube.auth.access import Access
from ..kube.client import KubeClient
from ..kube.config.kubeconfig import KubeconfigError, load_home
from ..model.errors import ApiError, NotFound, NotServed, Unreachable, WireloomError
from ..model.objects import Object
from ..settings import Settings
from ..store import Store
from ..store.membership.member_secrets import MemberSecrets
from ..store.membership.registry import Member, SecretRef, title_of
from .client_cache import ClientCache, Contents, Slot
from .cluster_profiles import DIGEST_MARK, get_profile, is_profile, providers
from .identity import identity_of
from .secret_formats import (
    SECRET,
    access_of,
    cluster_api_name,
    cluster_name,
    is_registering,
    labels_of,
    may_label_home,
    published_ref,
    ref_of,
    stands_for_home,
    trust,
)
from .shared_caches import cluster_api_kinds, list_secrets_and_profiles

HOME_TIMEOUT = 10.0


def unusable_home(error: WireloomError) -> WireloomError:
    return WireloomError(
        f"the home cluster cannot be used ({error}): start it, or correct --kubeconfig and --context"
    )


class Connections:
    """One client for each cluster, remade when its Secret changes. Safe across threads and forks.

    With a `store`, it lets go of a cluster's client and credentials once that has left the registry.
    """

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        # These two report a bad --allow-exec or provider file at the start.
        trust(settings)
        providers(settings)
        self._scope = Scope.of(settings)
        self.home = self._connect(settings.cluster_name, load_home(settings.kubeconfig, settings.context))
        self._settings = settings
        self._member_secrets = store and MemberSecrets(store.connection)
        self._caches: dict[
            int, ClientCache
        ] = {}  # by process id, since a fork can copy a lock that is locked
        self.candidates = frozenset[str]()  # the UIDs of Secrets that are kept although they give no member

    def close(self) -> None:
        self.home.close()
        self._cache().close()

    def check_home(self) -> str:
        """The home cluster's identity, or an error that says what to do."""
        try:
            return identity_of(self.home)
        except (Unreachable, ApiError) as error:
            raise unusable_home(error) from None

    def client(self, member: Member) -> KubeClient:
        """The same one for as long as the member's credentials are the same."""
        if member.secret is None:
            return self.home
        try:
            contents = self.read(member.secret)
        except (ApiError, Unreachable) as error:
            # Never a NotFound, which the caller would take for the answer to its own request.
            raise Unreachable(f"cannot read the credentials of cluster {member.name}: {error}") from None
        if contents.client is None:
            raise KubeconfigError(f"{title_of(member.secret.place)}: {contents.error}")
        return contents.client

    def labels_now(self, member: Member) -> dict[str, str]:
        """A member's labels as the home cluster has them, whatever the registry says."""
        settings = self._settings
        if ref := member.secret:
            secrets = []
            with suppress(NotFound, NotServed):
                secrets.append(self._get(ref))
            if not any(is_registering(one, settings) for one in secrets):
                raise Unreachable(f"{title_of(ref.place)} has gone, and may yet return")
        else:
            secrets = [
                one
                for one in list_secrets_and_profiles(self.home, settings, timeout=HOME_TIMEOUT)
                if is_registering(one, settings) and self._labels_home(one)
            ]
        labels: dict[str, str] = {}
        for secret in secrets:
            labels |= labels_of(secret, self._cluster_beside(secret))
        return labels

    def _labels_home(self, secret: Object) -> bool:
        if stands_for_home(secret, self._settings):
            return may_label_home(secret, self._settings)
        return cluster_name(secret, self._settings) == self._settings.cluster_name

    def _cluster_beside(self, secret: Object) -> Object:
        if is_profile(secret):
            return {}
        namespace, named = secret["metadata"]["namespace"], f"metadata.name={cluster_api_name(secret)}"
        for kind in cluster_api_kinds(self._settings):
            with suppress(NotServed):  # Any other error leaves the labels unknown.
                return next(iter(self.home.list(kind, namespace, fields=named, timeout=HOME_TIMEOUT)), {})
        return {}

    def read(self, secret: SecretRef) -> Contents:
        """Asks the home cluster only for a version that is new to this process."""
        slot = self._cache().slot(secret)
        if not slot.lock.acquire(timeout=HOME_TIMEOUT):
            raise Unreachable("the home cluster is slow to answer")
        try:
            may_have_mended = slot.contents.error and self._settings.allow_files  # A missing file can appear.
            if secret not in slot.answers_for or may_have_mended:
                self._refresh(slot, secret)
            return slot.contents
        finally:
            slot.lock.release()

    def _refresh(self, slot: Slot, secret: SecretRef) -> None:
        body = self._get(secret)
        if body["metadata"]["uid"] != secret.uid:  # A new Secret of that name may be for another cluster.
            raise NotFound(f"{title_of(secret.place)} has been replaced", code=404)
        name, old = cluster_name(body, self._settings) or "", slot.contents.client
        read = Contents(name, ref=published_ref(body), stands_for_home=stands_for_home(body, self._settings))
        try:
            access = access_of(body, self._settings)
            same = old and (slot.contents.name, old.access) == (name, access)
            slot.contents = replace(read, client=old if same else self._connect(name, access))
        except KubeconfigError as error:
            slot.contents = replace(read, error=str(error))
        slot.answers_for = (ref_of(body), published_ref(body))
        # An older resource version never returns, but the digest that a ClusterProfile is published with can.
        if not secret.version.startswith(DIGEST_MARK):
            slot.answers_for += (secret,)
        if old and old is not slot.contents.client:
            old.close()

    def _get(self, ref: SecretRef) -> Object:
        if ref.is_profile:
            return get_profile(
                self.home, self._settings, ref.namespace, ref.object_name, timeout=HOME_TIMEOUT
            )
        return self.home.get(SECRET, ref.namespace, ref.name, timeout=HOME_TIMEOUT)

    def _connect(self, cluster: str, access: Access) -> KubeClient:
        return KubeClient(access) if self._scope.may_write(cluster) else WriteBlockingClient(access)

    def _cache(self) -> ClientCache:
        if (cache := self._caches.get(pid := os.getpid())) is None:
            cache = self._caches.setdefault(pid, ClientCache(self._wanted if self._member_secrets else None))
            for parent in self._caches.keys() - {pid}:
                self._caches.pop(parent, None)
        return cache

    def _wanted(self) -> frozenset[str] | None:
        uids = self._member_secrets.uids() if self._member_secrets else None
        return None if uids is None else uids | self.candidates
