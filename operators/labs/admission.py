"""Refuses a Lab that would be `Invalid`. Where its nodes would fit is left to the controller."""

from wireloom import HOME, AdmissionRequest, App, Context, Denied

from ..kit.admission import BEST_EFFORT, is_controlled
from .controllers import placer
from .resources import Lab
from .topology.findings import BadTopology
from .topology.reader import read_lab


def declare(app: App) -> None:
    app.validate(Lab, name="lab-topology", clusters=HOME, **BEST_EFFORT)(_lab)


def _lab(ctx: Context, request: AdmissionRequest[Lab]) -> None:
    lab, old = request.object, request.old
    if is_controlled(lab) or (old and old.spec == lab.spec):
        return
    try:
        read_lab(lab)
        placer.selected_clusters(ctx, lab.spec)
    except BadTopology as bad:
        raise Denied(str(bad)) from None
