"""When a key holds and releases the clean-up binding of its namespace."""

import time
from collections.abc import Callable

from ..run_backend import KeySite
from .clean_up_binding import CleanUpBinding

_SLOT = "clean-up-binding"
_RECHECK = 600  # The roles may be applied, or made again, at any time.


def keep(site: KeySite) -> None:
    """Call this when the key's object has one of the controller's finalizers."""
    if _is_narrowed(site):
        period = f"{time.time() // _RECHECK:.0f}"
        if site.memo.get(_SLOT) != period:
            _on_binding(site, CleanUpBinding.hold)
        site.memo[_SLOT] = period


def release_if_unused(site: KeySite) -> None:
    """Call this when the key's object has none of them, or has just lost its last."""
    controller = site.run.controller
    if _is_narrowed(site) and (kind := controller.kind):
        site.memo[_SLOT] = ""
        _on_binding(site, lambda binding: binding.release_if_unused(kind, controller.finalizer_names))


def _is_narrowed(site: KeySite) -> bool:
    controller = site.run.controller
    has_finalizers = bool(controller.finalizer or controller.owns)
    return bool(controller.kind and controller.kind.namespaces) and has_finalizers and site.may_write


def _on_binding(site: KeySite, action: Callable[[CleanUpBinding], None]) -> None:
    run, controller = site.run, site.run.controller
    at_home, names = site.name == run.runtime.home, (controller.name, *controller.previous_names)
    site.call(
        lambda api, timeout: action(
            CleanUpBinding(api, run.runtime.installation, at_home, run.key.namespace, names, timeout)
        )
    )
