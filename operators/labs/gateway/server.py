"""The SSH server through which contestants reach their lab's nodes. It forwards no ports and no files."""

import asyncio
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import asyncssh
import structlog

from wireloom import FleetClient, WireloomError
from wireloom.model.ownership import is_owned_by
from wireloom.model.text import printable

from ...apis.netcon.kinds import ProblemEnvironment
from ...kit.objects import untyped
from ...kit.signals import stop_signal
from ..client import nodes
from ..resources import Lab
from . import sessions
from .logins import User, access_method
from .sessions import Session

_ATTEMPTS, _LOGIN_SECONDS = 3, 30
_THREADS = 64  # for calls to API servers, so that a silent cluster holds up no other

log = structlog.get_logger()


class Gateway:
    """Checks each login against its ProblemEnvironment, and joins its sessions to that lab's nodes."""

    def __init__(self, fleet: FleetClient, namespace: str, admin_password: str) -> None:
        self._fleet, self._namespace, self._admin_password = fleet, namespace, admin_password

    async def serve(self, host: str, port: int, key: asyncssh.SSHKey) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        stopping = stop_signal()
        asyncssh.set_log_level("WARNING")  # At lower levels asyncssh logs what users send.
        try:
            server = await asyncssh.listen(
                host,
                port,
                server_factory=functools.partial(_PasswordAuth, self._authenticate),
                server_host_keys=[key],
                process_factory=self._handle_session,
                encoding=None,
                line_editor=False,
                agent_forwarding=False,
                gss_host=None,
                login_timeout=_LOGIN_SECONDS,
                keepalive_interval=30,
                config=None,
            )
        except OSError as error:
            raise WireloomError(f"cannot listen on {host} port {port}: {error.strerror}") from None
        log.info("listening", host=host, port=server.get_port(), host_key=key.get_fingerprint())
        await stopping.wait()
        server.close()

    def _authenticate(self, username: str, password: str) -> tuple[User, str] | None:
        """The user and the environment's UID, so that a connection never reaches a later namesake."""
        if not (user := User.parse(username)):
            return None
        environment = self._fleet.get(ProblemEnvironment, user.environment, namespace=self._namespace)
        if environment and user.may_enter(environment, password, self._admin_password):
            return user, environment.metadata.uid
        return None

    def _view(self, user: User, uid: str) -> tuple[Lab, dict[str, dict[str, str]]]:
        """The lab, and the labels of the nodes that the user may enter."""
        environment = self._fleet.get(ProblemEnvironment, user.environment, namespace=self._namespace)
        if not (environment and environment.metadata.uid == uid and user.has_access_to(environment)):
            raise WireloomError("the lab has been released")
        lab = self._fleet.get(Lab, user.environment, namespace=self._namespace)
        if not (lab and is_owned_by(untyped(lab), untyped(environment))):
            raise WireloomError("the lab is not running here")
        return lab, {name: labels for name, labels in nodes.labels_of(lab).items() if user.sees(labels)}

    async def _handle_session(self, session: Session) -> None:
        status = 1
        try:
            status = await self._enter(session, *session.get_extra_info("admitted"))
        except (WireloomError, asyncssh.Error, OSError) as error:
            log.warning(
                "session failed", user=printable(session.get_extra_info("username")), error=str(error)
            )
            with suppress(OSError):
                sessions.say(session, f"{printable(str(error))}\n", to_stderr=True)
        finally:
            session.exit(status)

    async def _enter(self, session: Session, user: User, uid: str) -> int:
        if session.subsystem:
            raise WireloomError(f"there is no {session.subsystem} here")
        name = user.node
        if not name and session.command is None:
            _, visible = await asyncio.to_thread(self._view, user, uid)
            if not (name := await sessions.choose(session, list(visible))):
                return 0
        lab, visible = await asyncio.to_thread(self._view, user, uid)  # a menu may have been open for long
        if not (
            node := next((one for one in lab.status.nodes if one.name == name and name in visible), None)
        ):
            raise WireloomError(f"log in as nc_{user.environment}_NODE, with one of: {', '.join(visible)}")
        try:
            method = access_method(user, visible[name])
        except ValueError as cause:
            raise WireloomError(f"{name} cannot be entered: {cause}") from None
        log.info("entering", environment=user.environment, node=name, admin=user.is_admin)
        target = await asyncio.to_thread(nodes.locate, self._fleet, lab, node)
        return await sessions.join(session, target, method)


class _PasswordAuth(asyncssh.SSHServer):
    def __init__(self, authenticate: Callable[[str, str], tuple[User, str] | None]) -> None:
        self._authenticate = authenticate
        self._attempts = 0

    def connection_made(self, connection: asyncssh.SSHServerConnection) -> None:
        self._connection = connection

    def password_auth_supported(self) -> bool:
        return True

    async def validate_password(self, username: str, password: str) -> bool:
        self._attempts += 1
        if self._attempts > _ATTEMPTS:
            self._connection.close()
            return False
        try:
            admitted = await asyncio.to_thread(self._authenticate, username, password)
        except WireloomError as error:
            log.error("a login could not be checked", error=str(error))
            return False
        if not admitted:  # the name is not logged, in case it is the password
            log.warning("login refused", peer=self._connection.get_extra_info("peername")[0])
            return False
        self._connection.set_extra_info(admitted=admitted)
        return True
