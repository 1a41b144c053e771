"""Knowing whether an owner was deleted with `--cascade=orphan`.

The garbage collector takes the finalizer `orphan` off within moments, often before any worker has looked,
and the owner then shows no sign of it. So an owner of remote children also gets one local dependent, its
witness. An orphaning deletion strips the witness of its owner reference, and that lasts.
"""

from contextlib import suppress

from ...kube.protocol import KubeApi
from ...model.errors import AlreadyExists, Forbidden, NotFound, WireloomError
from ...model.kinds import Kind
from ...model.names import digest
from ...model.objects import Object, finalizers_of
from ...model.ownership import is_owned_by

# A ControllerRevision holds opaque data, and no controller acts on one that it did not make.
WITNESS = Kind("apps/v1", "ControllerRevision")


class Witness:
    """A dependent of one owner, whose lost owner reference shows that the owner was deleted with orphaning.

    Each controller has its own, and is known here by its `finalizer` on that owner.
    """

    def __init__(self, owner: Object, finalizer: str) -> None:
        self._owner = owner
        self._namespace = owner["metadata"].get("namespace") or "default"
        self.name = f"wireloom-witness-{digest([owner['metadata']['uid'], finalizer], 20)}"

    def ensure(self, api: KubeApi, manager: str, timeout: float) -> None:
        if self._read(api, timeout):
            return
        reference = {field: self._owner[field] for field in ("apiVersion", "kind")}
        reference |= {field: self._owner["metadata"][field] for field in ("name", "uid")}
        manifest = {
            "apiVersion": WITNESS.api_version,
            "kind": WITNESS.kind,
            "metadata": {"name": self.name, "namespace": self._namespace, "ownerReferences": [reference]},
            "revision": 1,
            "data": {"purpose": "Shows Wireloom whether its owner was deleted with --cascade=orphan."},
        }
        with suppress(AlreadyExists):
            api.create(manifest, manager=manager, timeout=timeout)

    def saw_orphaning(self, api: KubeApi, timeout: float) -> bool:
        """The collector strips the dependents before it takes `orphan` off, so one of the two shows."""
        if "orphan" in finalizers_of(self._owner):
            return True
        witness = self._read(api, timeout)
        return witness is not None and not is_owned_by(witness, self._owner)

    def delete(self, api: KubeApi, timeout: float) -> None:
        with suppress(NotFound):
            api.delete(WITNESS, self._namespace, self.name, timeout=timeout)

    def _read(self, api: KubeApi, timeout: float) -> Object | None:
        try:
            return api.get(WITNESS, self._namespace, self.name, timeout=timeout)
        except NotFound:
            return None
        except Forbidden as error:
            raise WireloomError(
                f"an owner of children in other namespaces or clusters needs a {WITNESS.kind} beside it "
                f"({error}): apply what `wireloom rbac` prints"
            ) from None
