"""Gives a node each part of its default config once for each start of its container."""

from contextlib import suppress

from wireloom import Conflict, Context, NotFound
from wireloom.model.objects import Object

from ...apis.srlinux import defaults
from ...apis.srlinux.kinds import DOMAIN, Srlinux
from ...kit.objects import annotation
from ..device import default_config
from ..device.exec_session import ExecSession
from ..device.session import NoAnswer
from ..progress import PENDING, Progress
from ..resources import CONFIG_MAP

_TRIED = f"{DOMAIN}/defaults-tried"  # An annotation on the Pod, as RESTARTS/PART,PART.


def ensure(ctx: Context, node: Srlinux, pod: Object, session: ExecSession, progress: Progress) -> None:
    """A node that is in use gets the parts that are new, unless it booted with no default config."""
    restarts, _, listed = annotation(pod, _TRIED).partition("/")
    has_begun, is_booting = restarts == str(progress.restarts), progress.phase == PENDING
    name = node.metadata.annotations.get(defaults.CONFIG_MAP)
    if not name or not (has_begun or is_booting):
        return
    if (config_map := ctx.get(CONFIG_MAP, name)) is None:
        if has_begun:
            return
        raise NoAnswer(f"there is no ConfigMap {name}, for its default config")
    tried = _names(listed) if has_begun else set()
    new = {part: text for part, text in config_map.get("data", {}).items() if part not in tried}
    if has_begun and not new:
        return
    if has_begun and session.has_uncommitted_changes():
        raise NoAnswer(f"{', '.join(new)} must wait: commit or discard the changes in the shared candidate")

    causes = default_config.load(session, new)
    for part, cause in causes.items():
        ctx.event(node, "DefaultRejected", f"The default config goes without {part}: {cause}", warning=True)
    rejected = _names(annotation(pod, defaults.REJECTED)) if has_begun else set()
    noted = {
        _TRIED: f"{progress.restarts}/{','.join(sorted({*tried, *new}))}",
        defaults.REJECTED: ",".join(sorted({*rejected, *causes})) or None,
    }
    with suppress(Conflict, NotFound):  # The Pod has gone.
        ctx.patch(pod, {"metadata": {"annotations": noted}})


def _names(listed: str) -> set[str]:
    return set(filter(None, listed.split(",")))
