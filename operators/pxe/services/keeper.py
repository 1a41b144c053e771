"""Keeps a real dnsmasq serving what the objects say."""

import queue
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import structlog

from wireloom import Client, Unreachable, WireloomError

from ..decisions import lines
from ..decisions.inputs import Invalid
from ..dnsmasq import DhcpHosts, DhcpOptions, DnsmasqOptions

T = TypeVar("T", DhcpHosts, DhcpOptions, DnsmasqOptions)

_GLANCE = 0.5  # at whether dnsmasq still runs

log = structlog.get_logger()


@dataclass(frozen=True)
class Served:
    settings: list[str]
    hosts: list[str]
    options: list[str]
    holders: dict[str, list[str]]  # the MACs of each reserved address


class Keeper:
    """New hosts and options take a signal, which cuts no transfer. Only new settings take a restart."""

    def __init__(
        self, client: Client, namespace: str, controller: str, folder: Path, command: Sequence[str]
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._controller = controller
        self._folder = folder
        self._command = command
        self._news: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._verdicts: dict[tuple[str, int], list[str]] = {}  # by UID and generation
        self._dnsmasq: subprocess.Popen[bytes] | None = None
        self._served = Served([], [], [], {})
        self._ever_held: dict[str, list[str]] = {}  # since dnsmasq started

    def run(self) -> NoReturn:
        for kind in (DnsmasqOptions, DhcpHosts, DhcpOptions):
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()
        try:
            is_stale = False
            while True:
                if is_stale := self._take_news() or is_stale:
                    with suppress(Unreachable):  # dnsmasq serves on meanwhile
                        self._serve(self._read())
                        is_stale = False
                if self._dnsmasq and (status := self._dnsmasq.poll()) is not None:
                    raise WireloomError(f"dnsmasq has exited with status {status}")
        finally:
            self._stop()

    def _watch(self, kind: type[T]) -> None:
        try:
            for _ in self._client.watch(kind, namespace=self._namespace):
                self._news.put(None)
        except Exception as error:
            self._news.put(error)

    def _take_news(self) -> bool:
        has_news = False
        with suppress(queue.Empty):
            while not (error := self._news.get(timeout=0 if has_news else _GLANCE)):
                has_news = True
            raise error
        return has_news

    def _read(self) -> Served:
        """Hosts before options: a reservation is written last, so its options are then there too."""
        hosts, options, settings = self._list(DhcpHosts), self._list(DhcpOptions), self._list(DnsmasqOptions)
        current = {(one.metadata.uid, one.metadata.generation) for one in (*hosts, *options, *settings)}
        self._verdicts = {key: verdict for key, verdict in self._verdicts.items() if key in current}
        return Served(
            self._lines(settings, lines.of_settings, ""),
            self._lines(hosts, lines.of_hosts, "dhcp-host="),
            self._lines(options, lines.of_options, "dhcp-option="),
            {host.ip: host.macs for one in hosts for host in one.spec.hosts if host.ip},
        )

    def _list(self, kind: type[T]) -> list[T]:
        found = self._client.list(kind, namespace=self._namespace)
        return [one for one in found if one.spec.controller == self._controller]

    def _lines(self, objects: Iterable[T], render: Callable[[T], list[str]], directive: str) -> list[str]:
        """An object that cannot be served is left out, and told so."""
        rendered = []
        for obj in objects:
            if (key := (obj.metadata.uid, obj.metadata.generation)) not in self._verdicts:
                try:
                    self._verdicts[key] = self._tested(render(obj), directive)
                except Invalid as error:
                    self._verdicts[key] = []
                    log.warning("an object is left out", name=obj.metadata.name, error=str(error))
                    self._client.event(obj, "NotServed", str(error), warning=True)
            rendered += self._verdicts[key]
        return rendered

    def _tested(self, texts: list[str], directive: str) -> list[str]:
        """As a config file, since `--test` skips the files of hosts and options."""
        trial = self._write("trial.conf", [directive + text for text in texts])
        done = subprocess.run(
            [self._command[0], "--test", f"--conf-file={trial}"], capture_output=True, text=True
        )
        if done.returncode:
            raise Invalid(done.stderr.strip().removesuffix(f" of {trial}"))
        return texts

    def _serve(self, wanted: Served) -> None:
        if self._dnsmasq and wanted == self._served:
            return
        files = [
            f"--dhcp-optsfile={self._write('options', wanted.options)}",
            f"--dhcp-hostsfile={self._write('hosts', wanted.hosts)}",
            f"--conf-file={self._write('settings.conf', wanted.settings)}",
        ]
        # dnsmasq withholds an address while another MAC's lease of it lasts. A restart forgets the leases.
        has_moved = any(
            self._ever_held.get(address, macs) != macs for address, macs in wanted.holders.items()
        )
        if self._dnsmasq and wanted.settings == self._served.settings and not has_moved:
            self._reload(self._dnsmasq)
        else:
            self._stop()
            self._ever_held.clear()
            pid_file = self._folder / "pid"
            pid_file.unlink(missing_ok=True)
            flags = ["--keep-in-foreground", "--log-facility=-", "--leasefile-ro", f"--pid-file={pid_file}"]
            self._dnsmasq = subprocess.Popen([*self._command, *flags, *files])
        self._served = wanted
        self._ever_held |= wanted.holders
        log.info("serving", hosts=len(wanted.hosts), pid=self._dnsmasq.pid)

    def _reload(self, dnsmasq: subprocess.Popen[bytes]) -> None:
        """The signal would end one that is still starting."""
        while not (self._folder / "pid").exists() and dnsmasq.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                dnsmasq.wait(0.02)
        dnsmasq.send_signal(signal.SIGHUP)

    def _stop(self) -> None:
        if self._dnsmasq:
            self._dnsmasq.terminate()
            self._dnsmasq.wait()

    def _write(self, name: str, texts: list[str]) -> Path:
        """Whole or not at all, and readable after dnsmasq has given up root."""
        draft = self._folder / "draft"
        draft.write_text("".join(f"{text}\n" for text in texts))
        draft.chmod(0o644)
        return draft.replace(self._folder / name)
