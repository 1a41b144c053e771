"""SR Linux's command line, through the API server's exec. That needs no password and no route to the Pod."""

import subprocess
from contextlib import suppress

import webencodings

from wireloom import Context
from wireloom.model.objects import Object

from ...apis.srlinux import sr_cli
from ..decisions.pods import READY_FILE
from .session import NoAnswer, Rejected, Session, failure

_SERVER_STATE = "info from state system app-management application mgmt_server state"
_BOOTED = "loaded initial configuration"
_NOT_RUN = 126  # From this exit status up, the shell could not start the program or a signal ended it.
_SCRATCH_FILE = "/tmp/default-config.cli"
_HOST_KEYS = "cat /etc/ssh/ssh_host_*_key.pub /etc/sr_ssh/ssh_host_*_key.pub"


class ExecSession(Session):
    """Runs each command as an sr_cli process. SR Linux's shared candidate carries edits between them."""

    def __init__(self, ctx: Context, pod: Object, timeout: float) -> None:
        self._ctx, self._pod, self._timeout = ctx, pod, timeout

    def load(self, command: str) -> None:
        self.check_booted()
        try:
            self.run(command, in_candidate=True)
            self.run("commit save", in_candidate=True)
        except Rejected:
            with suppress(Rejected):  # NoAnswer is retried, or the next commit would save half a config.
                self.run("discard now", in_candidate=True)
            raise

    def load_text(self, text: str) -> None:
        """The text goes by standard input, since an API server's audit log records an exec's words."""
        script = f"cat >{_SCRATCH_FILE} && chmod 644 {_SCRATCH_FILE}"
        if (done := self._exec(["sh", "-c", script], script, text.encode())).returncode:
            raise NoAnswer(f"{_SCRATCH_FILE} cannot be written: {done.stderr.strip()[:500]}")
        try:
            self.load(f"source {_SCRATCH_FILE}")
        finally:  # The text may have a private key.
            self._exec(["rm", "-f", _SCRATCH_FILE], f"rm {_SCRATCH_FILE}")

    def has_uncommitted_changes(self) -> bool:
        """Whether the shared candidate has edits, which a load would commit or discard with its own."""
        return bool(self.run("diff", in_candidate=True).strip())

    def run(self, command: str, *, in_candidate: bool = False) -> str:
        """sr_cli exits with 0 after some failed commits, so what it prints counts too."""
        done = self._exec(sr_cli.command("-ed" if in_candidate else "-d", command), command)
        if done.returncode >= _NOT_RUN:
            raise NoAnswer(f"sr_cli ended with status {done.returncode}: {done.stderr.strip()[:500]}")
        errors = (line for line in done.stderr.splitlines() if not line.lower().startswith("warning"))
        complaint = f"{sr_cli.complaint(done.stdout)} {' '.join(errors)}".strip()
        if complaint or done.returncode:
            raise failure(command, complaint or f"exit status {done.returncode} {done.stdout[-400:]}")
        return done.stdout

    def host_keys(self) -> str:
        """The public keys of the node's SSH server."""
        if keys := self._exec(["sh", "-c", _HOST_KEYS], _HOST_KEYS).stdout.strip():
            return keys
        raise NoAnswer("the container has no SSH host key to check, in /etc/ssh or /etc/sr_ssh")

    def check_booted(self) -> None:
        """A ready Pod may still be booting, and an error at that stage must not be blamed on the config."""
        stage = self._exec(["cat", READY_FILE], f"cat {READY_FILE}")
        if stage.returncode or (stage.stdout.strip() and _BOOTED not in stage.stdout):
            raise NoAnswer("the node has not loaded its initial configuration yet")
        try:
            self.run(_SERVER_STATE)
        except Rejected as error:
            raise NoAnswer(str(error)) from None

    def _exec(self, words: list[str], title: str, stdin: bytes = b"") -> subprocess.CompletedProcess[str]:
        name = self._pod["spec"]["containers"][0]["name"]
        try:
            done = self._ctx.exec(
                self._pod, words, container=name, stdin=stdin, timeout=self._timeout, check=False
            )
        except subprocess.TimeoutExpired as late:
            raise NoAnswer(f"`{title}` was not answered in {late.timeout:g} s") from None
        out, err = (
            webencodings.decode(one, "utf-8", errors="replace")[0] for one in (done.stdout, done.stderr)
        )
        return subprocess.CompletedProcess(words, done.returncode, out, err)
