"""Loads a ready node's startup config and makes its checkpoint, once for each start of its container.

This is apart from the controller of the Pod, so that a slow node's status keeps moving.
"""

import dataclasses
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from wireloom import ApiError, Conflict, Context, Index, Key, NotFound, WireloomError

from ...kit.objects import is_owned_by, is_terminating
from ..decisions.loading import Unloadable, load_command
from ..progress import ANNOTATION, FAILED, LOADED, NOT_PROVIDED, PENDING, Progress, container
from ..resources import POD, Srlinux
from ..settings import Settings

if TYPE_CHECKING:
    from ..services.shell import Shell

Pod = dict[str, Any]

_DIRECT_ATTEMPT = 2.0  # seconds, before the port-forward is tried


def address_of(pod: Pod) -> str | None:
    is_node = any(owner["kind"] == "Srlinux" for owner in pod["metadata"].get("ownerReferences", ()))
    return pod["status"].get("podIP") if is_node else None


def reconcile(settings: Settings, by_address: Index[Pod], ctx: Context, key: Key) -> None:
    node = ctx.get(Srlinux, key)
    if not (node and (pod := ctx.get(POD, key)) and is_owned_by(pod, node)):
        return
    progress, noted = Progress.of(pod, node.status.startup_config.phase), Progress.noted_on(pod)
    if noted and noted.restarts != progress.restarts:
        message = "The container has restarted. If it has lost its management address, delete the Pod"
        ctx.event(node, "Restarted", message, warning=True)
    unwritten = Progress.parse(ctx.recall(pod["metadata"]["uid"]) or "")
    if unwritten and unwritten.restarts == progress.restarts:
        progress = unwritten
    _note(ctx, pod, progress)
    is_up = container(pod).get("ready") and address_of(pod) and not is_terminating(pod)
    if progress.done or not is_up:
        return

    try:
        command = load_command(node, pod) if progress.phase == PENDING else None
        with _session(settings, by_address, ctx, pod) as shell:
            _configure(ctx, node, pod, shell, progress, command)
    except Unloadable as cause:
        _fail(ctx, node, pod, progress, cause)
    except WireloomError as error:
        ctx.event(node, "ConfigPending", f"Not finished, and will be tried again: {error}", warning=True)
        raise


def _configure(
    ctx: Context, node: Srlinux, pod: Pod, shell: "Shell", progress: Progress, command: str | None
) -> None:
    from ..services.shell import Rejected

    if progress.phase == PENDING:
        try:
            if command:
                shell.load(command)
        except Rejected as cause:
            _fail(ctx, node, pod, progress, cause)
            return
        progress = dataclasses.replace(progress, phase=LOADED if command else NOT_PROVIDED)
    try:
        shell.ensure_checkpoint()
        progress = dataclasses.replace(progress, done=True)
    finally:
        _note(ctx, pod, progress)


def _fail(ctx: Context, node: Srlinux, pod: Pod, progress: Progress, cause: Exception) -> None:
    ctx.event(node, "ConfigFailed", str(cause), warning=True)
    _note(ctx, pod, dataclasses.replace(progress, phase=FAILED, done=True))


def _note(ctx: Context, pod: Pod, progress: Progress) -> None:
    ctx.remember(pod["metadata"]["uid"], str(progress))  # so that a lost write is all that is repeated
    with suppress(Conflict, NotFound):  # the Pod has gone
        ctx.patch(pod, {"metadata": {"annotations": {ANNOTATION: str(progress)}}})


@contextmanager
def _session(settings: Settings, by_address: Index[Pod], ctx: Context, pod: Pod) -> Iterator["Shell"]:
    from ..services import shell  # paramiko is slow to import, and only workers need it

    address, port, timeout = pod["status"]["podIP"], settings.srlinux_ssh_port, settings.srlinux_ssh_timeout
    password = settings.srlinux_password.get_secret_value()
    login = partial(shell.login, username=settings.srlinux_username, password=password, timeout=timeout)
    is_auto, failure = settings.srlinux_reach == "auto", ""
    # Clusters often share a range of addresses, and the config must not go to another cluster's node.
    if settings.srlinux_reach == "direct" or (
        is_auto and len(ctx.lookup(by_address, address, partial=True)) < 2
    ):
        with ExitStack() as stack:
            try:
                dialled = socket.create_connection((address, port), _DIRECT_ATTEMPT if is_auto else timeout)
                session = stack.enter_context(login(stack.enter_context(dialled)))
            except (OSError, shell.NoAnswer) as error:
                failure = f"at {address}: {error}"
            else:
                yield session
                return
        if not is_auto:
            raise shell.NoAnswer(failure)
    try:
        with ctx.port_forward(pod, port) as forwarded, login(forwarded) as session:
            yield session
    except (ApiError, shell.NoAnswer) as error:
        raise shell.NoAnswer(f"{failure}; by port-forward: {error}".removeprefix("; ")) from None
