"""Refuses an Srlinux that could get no Pod, or whose startup config could not be loaded.

An unknown model is left to the controller, since it may be added to the ConfigMap of variants next.
"""

from wireloom import AdmissionRequest, App, Context

from ..apis.srlinux.kinds import Srlinux
from ..kit.admission import BEST_EFFORT, refuse_new_fault
from .decisions import loading, pods


def declare(app: App) -> None:
    app.validate(Srlinux, name="srlinux-node", **BEST_EFFORT)(_node)


def _node(ctx: Context, request: AdmissionRequest[Srlinux]) -> None:
    refuse_new_fault(request, _why_no_pod)
    refuse_new_fault(request, _why_unloadable)


def _why_no_pod(node: Srlinux) -> str:
    _, message = pods.own_error(node) or ("", "")
    return message


def _why_unloadable(node: Srlinux) -> str:
    try:
        if folder := pods.config_folder_of(node):
            loading.command_for(node, folder)
    except loading.Unloadable as cause:
        return str(cause)
    return ""
