"""Keeping our rights in a namespace for as long as objects there have our finalizers.

Deleting a namespace deletes our Role with all else, and without it no finalizer could be removed. So
`wireloom rbac` also prints a RoleBinding to a ClusterRole with the same rules, which we protect with a
finalizer. A terminating binding is still in force, and this one lets us release it last of all.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from ...kube.protocol import KubeApi
from ...model.errors import Conflict, Forbidden, NotFound, NotServed
from ...model.kinds import Kind, without_selectors
from ...model.names import DOMAIN, shorten
from ...model.objects import Object, finalizers_of, is_terminating

ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding")
SUFFIX = "-clean-up"  # The end of the binding's name.
BOUND_IN = f"{DOMAIN}/bound-in"  # a label of the ClusterRole: the one namespace that its rules are for

_ATTEMPTS = 10
_SAMPLE = 20


def binding_name(installation: str, *, at_home: bool) -> str:
    return f"{installation}-{'home' if at_home else 'member'}{SUFFIX}"


def finalizer_for(holder: str) -> str:
    return f"{DOMAIN}/{shorten(f'{holder}{SUFFIX}'.lstrip('_'))}"


@dataclass(frozen=True)
class CleanUpBinding:
    """Protects and releases the clean-up binding of one namespace, with a controller's finalizer.

    Credentials that are not from `wireloom rbac` have no binding, and need none. `holders` are the
    controller's names, its current one first.
    """

    api: KubeApi
    installation: str
    at_home: bool
    namespace: str
    holders: tuple[str, ...]
    timeout: float = 30

    def protect(self) -> None:
        """Call this after an object has been given its finalizer."""
        self._set(is_needed=True)

    def release(self) -> None:
        self._set(is_needed=False)

    def release_if_unused(self, kind: Kind, finalizers: Collection[str]) -> None:
        """Release the binding, unless an object of that kind still has one of the finalizers."""
        if (binding := self._read()) and self._ours(binding) and not self._is_used(kind, finalizers):
            self.release()
            with suppress(Forbidden):  # The namespace is being deleted, and our rights have now gone.
                # An object has come since the check, and saw the binding still protected.
                if self._is_used(kind, finalizers):
                    self.protect()

    def _is_used(self, kind: Kind, finalizers: Collection[str]) -> bool:
        """A sample nearly always answers, so that deleting many objects does not list them all each time."""
        fields = without_selectors(kind).fields
        with suppress(NotServed):
            for labels, limit in ((kind.labels, _SAMPLE), ("", 0)):
                found = self.api.list(
                    kind, self.namespace, labels=labels, fields=fields, limit=limit, timeout=self.timeout
                )
                if any(name in finalizers for obj in found for name in finalizers_of(obj)):
                    return True
        return False

    def _set(self, *, is_needed: bool) -> None:
        for _ in range(_ATTEMPTS):
            if not (binding := self._read()) or (is_needed and is_terminating(binding)):
                return
            present, ours = finalizers_of(binding), [finalizer_for(self.holders[0])] if is_needed else []
            if self._ours(binding) == ours:
                return
            wanted = [name for name in present if name not in self._ours(binding)] + ours
            patch = {"finalizers": wanted, "resourceVersion": binding["metadata"]["resourceVersion"]}
            with suppress(Conflict):
                with suppress(Forbidden, NotFound):
                    self.api.patch(
                        *self._place, {"metadata": patch}, manager=self.installation, timeout=self.timeout
                    )
                return
        raise Conflict(f"RoleBinding {'/'.join(self._place[1:])} keeps changing", code=409, reason="Conflict")

    def _ours(self, binding: Object) -> list[str]:
        return [name for name in finalizers_of(binding) if name in map(finalizer_for, self.holders)]

    def _read(self) -> Object | None:
        with suppress(Forbidden, NotFound, NotServed):
            return self.api.get(*self._place, timeout=self.timeout)
        return None

    @property
    def _place(self) -> tuple[Kind, str, str]:
        return ROLE_BINDING, self.namespace, binding_name(self.installation, at_home=self.at_home)
