"""Runs a node's exec lines once for each start of its container, and again when its interfaces are new."""

import base64
import subprocess
import time
from contextlib import suppress

from wireloom import ApiError, Conflict, Context, Key, NotFound, Requeue
from wireloom.model.objects import Object, is_terminating

from ...kit.objects import annotation
from ...kit.platforms import full_image_name
from ..decisions.progress import PROGRESS, Progress, interfaces_in
from ..decisions.status import config_phase
from ..render import init_containers, secrets
from ..render.startup import Plan, Step, container_of
from ..resources import LINK, POD, SECRET, SRLINUX
from ..settings import Settings

LINE_TIMEOUT = 60.0
TIMEOUT = 3 * LINE_TIMEOUT  # no line starts after the first third of a run


def reconcile(settings: Settings, ctx: Context, key: Key) -> Requeue | None:
    if not (pod := ctx.get(POD, key)) or is_terminating(pod):
        return None
    with suppress(Conflict, NotFound):  # the Pod has gone
        if "running" in container_of(pod).get("state", {}):
            return _run_plan(ctx, pod, Plan.of(pod))
        if any(map(init_containers.lacks_programs, init_containers.statuses(pod))):
            _set_up_with(full_image_name(settings.lab_helper_image), ctx, pod)
    return None


def _set_up_with(image: str, ctx: Context, pod: Object) -> None:
    """For a node whose own image has no shell. An image is among the few things that a Pod lets us edit."""
    ours = init_containers.COPY, init_containers.SET_UP
    changed = [
        one | {"image": image} if one["name"] in ours else one for one in pod["spec"]["initContainers"]
    ]
    ctx.patch(pod, {"spec": {"initContainers": changed}})


def _run_plan(ctx: Context, pod: Object, plan: Plan) -> Requeue | None:
    found = [
        ctx.home.get(LINK, name, namespace=home) for home, name in (one.split("/") for one in plan.links)
    ]
    links, began = list(filter(None, found)), time.monotonic()
    has_its_wires = all(link and any(interfaces_in(pod, [link])) for link in found)
    noted = Progress.of(pod, links), Progress.of(pod, links, ctx.recall("progress"))
    progress = max(noted, key=lambda one: one.done)
    _note(ctx, pod, progress)
    for step in plan.steps[progress.done :]:
        if (step.wired and not has_its_wires) or (step.healthy and not _is_healthy(ctx, pod)):
            break
        if time.monotonic() - began > LINE_TIMEOUT:
            return Requeue(after=0)
        if (values := _values(ctx, plan)) is None:
            break
        failure = "" if step.sysctls and init_containers.statuses(pod) else _run(ctx, pod, step, values)
        progress.done += 1
        if failure and step.title:
            progress.failure = progress.failure or f"{step.title} {failure}"
        _note(ctx, pod, progress)
        if failure and step.title:
            ctx.event(pod, "ExecFailed", f"{step.title} {failure}", warning=True)
    return None


def _is_healthy(ctx: Context, pod: Object) -> bool:
    """SR Linux must have loaded its startup config too, or that would undo what the commands set."""
    is_srlinux = any(owner["kind"] == SRLINUX.kind for owner in pod["metadata"].get("ownerReferences", ()))
    is_loading = is_srlinux and config_phase(ctx.get(SRLINUX, pod["metadata"]["name"]) or {}) == "pending"
    return bool(container_of(pod).get("ready")) and not is_loading


def _values(ctx: Context, plan: Plan) -> dict[str, str] | None:
    """The values in the node's Secret. None until the Secret is in the cache."""
    if not plan.secret:
        return {}
    if (secret := ctx.get(SECRET, plan.secret)) is None:
        return None
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def _run(ctx: Context, pod: Object, step: Step, values: dict[str, str]) -> str:
    """Returns how the step failed, if it did. As under containerlab, the next runs all the same."""
    command = secrets.resolved(step.command, values) if step.private else step.command
    try:
        ctx.exec(pod, command, container=container_of(pod)["name"], timeout=LINE_TIMEOUT)
    except subprocess.CalledProcessError as failed:
        said = secrets.blanked(failed.stderr.decode(errors="replace"), values)
        return f"exited with {failed.returncode}: {said.strip()[-200:]}"
    except subprocess.TimeoutExpired:
        return f"was still running after {LINE_TIMEOUT:g} s"
    except ApiError as error:
        if "exec failed" not in str(error):  # the runtime's words for a program that cannot be started
            raise
        return f"could not be started: {secrets.blanked(str(error), values)[-200:]}"
    return ""


def _note(ctx: Context, pod: Object, progress: Progress) -> None:
    if progress.done or annotation(pod, PROGRESS):
        ctx.remember("progress", progress.model_dump_json(exclude={"failure"}))  # in case this write is lost
        ctx.patch(pod, {"metadata": {"annotations": {PROGRESS: str(progress)}}})
