"""What is paused. It is kept on a Lease in the home cluster, so that it outlasts Redis."""

import threading
import time
from contextlib import suppress

from ..fleet.lease_notes import LeaseNotes, lease_namespace
from ..kube.client import KubeClient
from ..model.errors import WireloomError
from ..model.names import DOMAIN
from ..settings import FleetSettings
from ..store.workqueue.dispatch_gates import DispatchGates

_ATTEMPTS = 10
_RESTORE_INTERVAL = 1.0  # An emptied Redis dispatches nothing for a run's lease, which is far longer.

Reasons = dict[str, str]  # by what is paused: all, controller/NAME or cluster/NAME


class Pauses(LeaseNotes):
    def __init__(self, home: KubeClient, settings: FleetSettings, installation: str) -> None:
        super().__init__(home, lease_namespace(settings), f"{installation}.pauses", f"{DOMAIN}/paused")

    def _if_unreadable(self) -> Reasons:
        """Whoever has edited the Lease meant to stop something."""
        return {"all": f"the Lease {self.namespace}/{self.name} cannot be read"}


class PauseMirror:
    """Copies the pauses from their Lease to Redis, where the schedulers read them."""

    def __init__(self, pauses: Pauses, gates: DispatchGates) -> None:
        self._pauses = pauses
        self._gates = gates
        self._known: Reasons = {}

    def copy(self) -> None:
        """Redis is looked at first, so that a slow reader of the Lease cannot undo a later one's copy."""
        for _ in range(_ATTEMPTS):
            before = self._gates.copy_of_pauses()
            self._known, _ = self._pauses.read()
            if self._gates.mirror_pauses(self._known, before=before):
                return

    def refresh(self) -> None:
        self._gates.note_lease_namespace(self._pauses.namespace)
        self.copy()

    def restore_in_background(self) -> None:
        """Redis may be emptied while `refresh` waits for a home cluster that does not answer."""

        def restore() -> None:
            while True:
                time.sleep(_RESTORE_INTERVAL)
                if self._known:
                    with suppress(WireloomError):  # The role's own loop reports a Redis outage.
                        self._gates.mirror_pauses(self._known, before="")

        threading.Thread(target=restore, name="pauses", daemon=True).start()
