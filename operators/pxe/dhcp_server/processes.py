"""Two dnsmasq processes: one for DHCP, which each change restarts, and one for TFTP, which none touches.

One process and SIGHUP would not do. Debian 12's dnsmasq 2.90 aborts on that signal once it has answered a
host that sets a tag, as all of ours do.
"""

import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import structlog

from wireloom import WireloomError

from ..decisions.inputs import Invalid

_AS_A_CHILD = ["--keep-in-foreground", "--log-facility=-", "--pid-file="]

log = structlog.get_logger()


@dataclass(frozen=True)
class DnsmasqConfig:
    settings: list[str]
    hosts: list[str]
    options: list[str]
    holders: dict[str, list[str]]  # the MACs of each reserved address


class DnsmasqProcesses:
    """Writes dnsmasq's files into `folder`, and starts, restarts and stops its processes."""

    def __init__(self, folder: Path, program: str, args: Sequence[str]) -> None:
        self._folder = folder
        self._program = program
        self._args = args
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._config: DnsmasqConfig | None = None

    def test(self, lines: Iterable[str]) -> None:
        """Raises Invalid unless dnsmasq accepts them as a config file."""
        trial = self._write("trial.conf", lines)
        done = subprocess.run(
            [self._program, "--test", f"--conf-file={trial}"], capture_output=True, text=True
        )
        if done.returncode:
            raise Invalid(done.stderr.strip().removesuffix(f" of {trial}"))

    def serve(self, wanted: DnsmasqConfig) -> None:
        if wanted == self._config:
            return
        without_tftp = [arg for arg in self._args if not arg.startswith("--enable-tftp")]
        if len(without_tftp) < len(self._args) and "TFTP" not in self._running:
            self._start("TFTP", *self._args, f"--conf-file={self._write('tftp.conf', ['port=0'])}")
        self._stop("DHCP")
        self._start(
            "DHCP",
            *without_tftp,
            f"--conf-file={self._write('settings.conf', wanted.settings)}",
            f"--dhcp-hostsfile={self._write('hosts', wanted.hosts)}",
            f"--dhcp-optsfile={self._write('options', wanted.options)}",
            f"--dhcp-leasefile={self._leases(wanted.holders)}",
        )
        self._config = wanted
        log.info("serving", hosts=len(wanted.hosts))

    def check(self) -> None:
        for role, process in self._running.items():
            if (status := process.poll()) is not None:
                raise WireloomError(f"the dnsmasq for {role} has exited with status {status}")

    def close(self) -> None:
        for role in list(self._running):
            self._stop(role)

    def _leases(self, holders: Mapping[str, list[str]]) -> Path:
        """The lease file. A lease is kept for renewal, unless its address is reserved for another MAC."""

        def stands(lease: str) -> bool:
            match lease.split():
                case [_, mac, address, *_] if holders.get(address):
                    return mac in map(str.lower, holders[address])
            return True

        (file := self._folder / "leases").touch()
        return self._write(file.name, filter(stands, file.read_text().splitlines()))

    def _start(self, role: str, *args: str) -> None:
        self._running[role] = subprocess.Popen([self._program, *args, *_AS_A_CHILD])

    def _stop(self, role: str) -> None:
        if process := self._running.pop(role, None):
            process.terminate()
            process.wait()

    def _write(self, name: str, lines: Iterable[str]) -> Path:
        """Anyone may read the file, since dnsmasq gives up root."""
        (file := self._folder / name).write_text("".join(f"{line}\n" for line in lines))
        file.chmod(0o644)
        return file
