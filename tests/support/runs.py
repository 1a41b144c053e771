"""What tests/apps/recording.py has recorded."""

from typing import NamedTuple

from support.api import ROOT

RECORDING = ROOT / "tests/apps/recording.py"


class Record(NamedTuple):
    event: str
    cluster: str
    name: str
    seen: str
    worker: str
    version: str


def records(installation, event=None, name=None):
    file = installation.folder / "runs"
    found = [Record(*line.split()) for line in (file.read_text() if file.exists() else "").split("\n")[:-1]]
    return [one for one in found if event in (None, one.event) and name in (None, one.name)]


def is_idle(installation):
    snapshot = installation.store.queue.snapshot()
    return snapshot.workers and not snapshot.sub_queues and not snapshot.tickets
