"""What the operator asks of a node's command line, whichever way it gets there."""

import re
from abc import ABC, abstractmethod

from wireloom import WireloomError

_CHECKPOINT = re.compile(r'^\s*name\s+"?initial"?\s*$', re.MULTILINE)


class NoAnswer(WireloomError):
    """The node could not be reached or logged in to, is still starting, or fell silent."""


class Rejected(WireloomError):
    """The node answered with an error."""


class Session(ABC):
    @abstractmethod
    def run(self, command: str) -> str:
        """The answer. Raises NoAnswer or Rejected."""

    @abstractmethod
    def load(self, command: str) -> None:
        """Runs a command that loads a config, and commits it only if all of it is accepted."""

    def ensure_checkpoint(self) -> None:
        """Makes the checkpoint `initial`, to which KNE resets a node."""
        listing = "info from state system configuration checkpoint *"
        if not _CHECKPOINT.search(self.run(listing)):
            self.run("/tools system configuration generate-checkpoint name initial")


def failure(command: str, complaint: str) -> WireloomError:
    """The error for a complaint. One from a node that is still starting is no verdict, and is retried."""
    kind = NoAnswer if "Server is starting" in complaint else Rejected
    return kind(f"`{command}` was answered with: {' '.join(complaint.split())[:500]}")
