"""How a call to Redis fails."""

from ..model.errors import WireloomError


class StoreUnavailable(WireloomError):
    """Redis gave no answer, or refused the call. A change that was sent may have been made."""


class Fenced(WireloomError):
    """The caller no longer has the lock or lease that the call needs, so nothing was changed."""
