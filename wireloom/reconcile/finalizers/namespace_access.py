"""When a key protects and releases the clean-up binding of its namespace."""

import time
from collections.abc import Callable

from ..run_backend import RunBackend
from .clean_up_binding import CleanUpBinding

_SLOT = "clean-up-binding"
_RECHECK = 600  # The roles may be applied, or made again, at any time.


def keep(backend: RunBackend) -> None:
    """Call this when the key's object has one of the controller's finalizers."""
    if _is_narrowed(backend):
        period = f"{time.time() // _RECHECK:.0f}"
        if backend.memo.get(_SLOT) != period:
            _on_binding(backend, CleanUpBinding.protect)
        backend.memo[_SLOT] = period


def release_if_unused(backend: RunBackend) -> None:
    """Call this when the key's object has none of them, or has just lost its last."""
    controller = backend.run.controller
    if _is_narrowed(backend) and (kind := controller.kind):
        backend.memo[_SLOT] = ""
        _on_binding(backend, lambda binding: binding.release_if_unused(kind, controller.finalizer_names))


def _is_narrowed(backend: RunBackend) -> bool:
    if backend.run.runtime.scope.namespaces:  # The binding needs a ClusterRole, so those roles have none.
        return False
    controller = backend.run.controller
    return (
        bool(controller.kind and controller.kind.namespaces)
        and controller.has_finalizers
        and backend.may_write
    )


def _on_binding(backend: RunBackend, action: Callable[[CleanUpBinding], None]) -> None:
    run, controller = backend.run, backend.run.controller
    at_home, names = backend.name == run.runtime.home, (controller.name, *controller.previous_names)
    backend.call(
        lambda api, timeout: action(
            CleanUpBinding(api, run.runtime.installation, at_home, run.key.namespace, names, timeout)
        )
    )
