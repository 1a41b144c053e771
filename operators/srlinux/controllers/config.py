"""Loads a ready node's default and startup configs and makes its checkpoint, at each start of its container.

This is apart from the controller of the Pod, so that a slow node's status keeps moving.
"""

import dataclasses
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from wireloom import ApiError, Conflict, Context, Key, NotFound, WireloomError
from wireloom.model.objects import Object, is_terminating
from wireloom.model.ownership import is_owned_by

from ...apis.srlinux.kinds import Srlinux
from ...kit.objects import untyped
from ..decisions.loading import Unloadable, load_command
from ..device.exec_session import ExecSession
from ..device.session import NoAnswer, Rejected, Session
from ..progress import ANNOTATION, FAILED, LOADED, NOT_PROVIDED, PENDING, Progress, container
from ..resources import POD
from ..settings import Settings
from . import defaults


def reconcile(settings: Settings, ctx: Context, key: Key) -> None:
    node = ctx.get(Srlinux, key)
    if not (node and (pod := ctx.get(POD, key)) and is_owned_by(pod, untyped(node))):
        return
    progress, noted = Progress.of(pod, node.status.startup_config.phase), Progress.noted_on(pod)
    if noted and noted.restarts != progress.restarts:
        message = "The container has restarted. If it has lost its management address, delete the Pod"
        ctx.event(node, "Restarted", message, warning=True)
    unwritten = Progress.parse(ctx.recall(pod["metadata"]["uid"]) or "")
    if unwritten and unwritten.restarts == progress.restarts:
        progress = unwritten
    _note(ctx, pod, progress)
    is_up = container(pod).get("ready") and pod["status"].get("podIP") and not is_terminating(pod)
    if not is_up:
        return

    by_exec = ExecSession(ctx, pod, 2 * settings.srlinux_ssh_timeout)
    try:
        defaults.ensure(ctx, node, pod, by_exec, progress)
        if progress.done:
            return
        command = load_command(node, pod) if progress.phase == PENDING else None
        with _session(settings, ctx, pod, by_exec) as session:
            _configure(ctx, node, pod, session, progress, command)
    except Unloadable as cause:
        _fail(ctx, node, pod, progress, cause)
    except WireloomError as error:
        ctx.event(node, "ConfigPending", f"Not finished, and will be tried again: {error}", warning=True)
        raise


def _configure(
    ctx: Context, node: Srlinux, pod: Object, session: Session, progress: Progress, command: str | None
) -> None:
    if progress.phase == PENDING:
        try:
            if command:
                session.load(command)
        except Rejected as cause:
            _fail(ctx, node, pod, progress, cause)
            return
        progress = dataclasses.replace(progress, phase=LOADED if command else NOT_PROVIDED)
    try:
        session.ensure_checkpoint()
        progress = dataclasses.replace(progress, done=True)
    finally:
        _note(ctx, pod, progress)


def _fail(ctx: Context, node: Srlinux, pod: Object, progress: Progress, cause: Exception) -> None:
    ctx.event(node, "ConfigFailed", str(cause), warning=True)
    _note(ctx, pod, dataclasses.replace(progress, phase=FAILED, done=True))


def _note(ctx: Context, pod: Object, progress: Progress) -> None:
    ctx.remember(pod["metadata"]["uid"], str(progress))  # If the patch is lost, only it is repeated.
    with suppress(Conflict, NotFound):  # the Pod has gone
        ctx.patch(pod, {"metadata": {"annotations": {ANNOTATION: str(progress)}}})


@contextmanager
def _session(settings: Settings, ctx: Context, pod: Object, by_exec: ExecSession) -> Iterator[Session]:
    address, port, timeout = pod["status"]["podIP"], settings.srlinux_ssh_port, settings.srlinux_ssh_timeout
    if not settings.uses_ssh:
        yield by_exec
        return

    from ..device import ssh_session  # paramiko is optional, and slow to import.

    password = settings.srlinux_password.get_secret_value()
    login = partial(ssh_session.login, username=settings.srlinux_username, password=password, timeout=timeout)
    is_direct = settings.srlinux_reach == "direct"
    # Any host may have the Pod's address on the workers' network. A port-forward can end only in the Pod.
    host_keys = (settings.srlinux_host_keys or by_exec.host_keys()) if is_direct else None
    try:
        with (
            (
                socket.create_connection((address, port), timeout)
                if is_direct
                else ctx.port_forward(pod, port)
            ) as connection,
            login(connection, host_keys=host_keys) as session,
        ):
            yield session
    except (OSError, ApiError, NoAnswer) as error:
        raise NoAnswer(f"{f'at {address}' if is_direct else 'by port-forward'}: {error}") from None
