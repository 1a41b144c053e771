"""Testing operators against real API servers.

The pytest fixture `wireloom_fleet` borrows empty servers, installs the operator's CRDs and roles, and gives
the test a `Fleet`. Keys run in the test's own process, and only when the test says so.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .fleet import Fleet
else:

    def __getattr__(name):
        """Every pytest run loads this package, so the runtime is imported only when it is asked for."""
        if name != "Fleet":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .fleet import Fleet

        return Fleet


__all__ = ["Fleet"]
