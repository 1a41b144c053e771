"""Runs a node's exec lines once for each start of its container, when its wires exist."""

import base64
import subprocess
import time
from contextlib import suppress

from wireloom import ApiError, Conflict, Context, Key, NotFound, Requeue
from wireloom.model.objects import Object, is_terminating

from ..decisions.status import is_wired
from ..render import secrets
from ..render.startup import PROGRESS, Plan, Progress, Step, container_of
from ..resources import LINK, POD, SECRET

LINE_TIMEOUT = 60.0
TIMEOUT = 3 * LINE_TIMEOUT  # no line starts after the first third of a run


def reconcile(ctx: Context, key: Key) -> Requeue | None:
    pod = ctx.get(POD, key)
    if not pod or is_terminating(pod) or "running" not in container_of(pod).get("state", {}):
        return None
    plan, began = Plan.of(pod), time.monotonic()
    progress = max(Progress.of(pod), Progress.of(pod, ctx.recall("progress")), key=lambda one: one.done)
    with suppress(Conflict, NotFound):  # the Pod has gone
        _note(ctx, pod, progress)
        for step in plan.steps[progress.done :]:
            if step.wired and not all(_reaches(ctx, link, pod) for link in plan.links):
                break
            if time.monotonic() - began > LINE_TIMEOUT:
                return Requeue(after=0)
            if (values := _values(ctx, plan)) is None:
                break
            failure = _run(ctx, pod, step, values)
            progress.done += 1
            if failure and step.title:
                progress.failure = progress.failure or f"{step.title} {failure}"
            _note(ctx, pod, progress)
            if failure and step.title:
                ctx.event(pod, "ExecFailed", f"{step.title} {failure}", warning=True)
    return None


def _reaches(ctx: Context, link_name: str, pod: Object) -> bool:
    """Whether the Link is wired to this Pod, and not still to the Pod that this one replaces."""
    namespace, _, name = link_name.partition("/")
    if not (link := ctx.home.get(LINK, name, namespace=namespace)) or not is_wired(link):
        return False
    ends = link["status"].get("ends")  # The upstream CRD drops this field.
    return not ends or any(end.get("podUid") == pod["metadata"]["uid"] for end in ends)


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
    if progress.done:
        ctx.remember("progress", progress.model_dump_json(exclude={"failure"}))  # in case this write is lost
        ctx.patch(pod, {"metadata": {"annotations": {PROGRESS: str(progress)}}})
