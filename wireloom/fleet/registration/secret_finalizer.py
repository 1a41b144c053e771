"""Our finalizer on kubeconfig Secrets, and the annotation that says which installation manages one."""

from collections.abc import Sequence

from ...kube.client import KubeClient
from ...model.errors import Conflict, NotFound
from ...model.names import DOMAIN
from ...model.objects import Object, is_terminating
from ...reconcile.finalizers.clean_up_binding import CleanUpBinding
from ...settings import Settings
from ..cluster_profiles import is_profile
from ..connections import HOME_TIMEOUT
from ..secret_formats import SECRET, format_of, is_marked_for_removal, is_registering
from ..shared_caches import secret_kind

FINALIZER = "cluster.topo.nephio.org/finalizer"  # wire-connector's, so that its Secrets can be taken over
MANAGED_BY = f"{DOMAIN}/managed-by"
# The watcher's answer to `cluster remove`. Its value lists the departure controllers that did not finish.
REMOVED = f"{DOMAIN}/removed"
_HOLDER = "kubeconfig-secrets"  # names our finalizer on the clean-up binding
_ATTEMPTS = 10


def manager_of(secret: Object) -> str | None:
    return (secret["metadata"].get("annotations") or {}).get(MANAGED_BY)


def patch_for(secret: Object, settings: Settings, unfinished: Sequence[str] = ()) -> Object | None:
    """The patch that a Secret's finalizer and annotation need. None if they are right, or not ours."""
    metadata, manager = secret["metadata"], manager_of(secret)
    wants_marks = settings.secret_finalizer or settings.clustername_configmap
    is_unclaimed = manager is None and wants_marks and format_of(secret, settings) is not None
    if is_profile(secret) or (manager != settings.installation and not is_unclaimed):
        return None

    staying, finalizers = is_registering(secret, settings), metadata.get("finalizers") or []
    changes: Object = {}
    if staying and settings.secret_finalizer:
        if FINALIZER not in finalizers:
            changes["finalizers"] = [*finalizers, FINALIZER]
    elif FINALIZER in finalizers and (manager or settings.secret_finalizer):
        changes["finalizers"] = [one for one in finalizers if one != FINALIZER]
    wanted_manager = settings.installation if staying and wants_marks else None
    if manager != wanted_manager and not is_terminating(secret):
        changes["annotations"] = {MANAGED_BY: wanted_manager}
        if is_marked_for_removal(secret):
            changes["annotations"][REMOVED] = ",".join(unfinished)
    if not changes:
        return None
    return {"metadata": changes | {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}}


def tend_binding(home: KubeClient, namespace: str, settings: Settings, *, is_needed: bool) -> None:
    """Keep the right to remove our finalizer while the namespace is deleted. `is_held` is of one Secret."""
    binding = CleanUpBinding(home, settings.installation, True, namespace, (_HOLDER,), HOME_TIMEOUT)
    if secret_kind(settings).namespaces:
        if is_needed:
            binding.protect()
        else:
            binding.release_if_unused(SECRET, [FINALIZER])


def sync(home: KubeClient, secret: Object, settings: Settings, unfinished: Sequence[str] = ()) -> None:
    """A patch replaces the whole list of finalizers, so it names the version that it was made from."""

    def situation(one: Object) -> tuple[str, bool]:
        return one["metadata"]["uid"], is_registering(one, settings)

    where, expected = (secret["metadata"]["namespace"], secret["metadata"]["name"]), situation(secret)
    for _ in range(_ATTEMPTS):
        # A Secret that has just begun to leave keeps its finalizer until its cluster is unregistered.
        if situation(secret) != expected or not (patch := patch_for(secret, settings, unfinished)):
            return
        try:
            try:
                home.patch(SECRET, *where, patch, manager=settings.installation, timeout=HOME_TIMEOUT)
                if (finalizers := patch["metadata"].get("finalizers")) is not None:
                    tend_binding(home, where[0], settings, is_needed=FINALIZER in finalizers)
                return
            except Conflict:
                secret = home.get(SECRET, *where, timeout=HOME_TIMEOUT)
        except NotFound:
            return
    raise Conflict(f"Secret {'/'.join(where)} keeps changing", code=409, reason="Conflict")
