"""Keeps a real dnsmasq serving what the objects say."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, NoReturn, TypeVar

import structlog

from wireloom import ApiError, Client, Unreachable

from ...kit.unreadable import Unreadable, list_all
from ..decisions.inputs import Invalid
from ..dnsmasq import DhcpHosts, DhcpOptions, DnsmasqOptions
from . import config_lines
from .processes import DnsmasqConfig, DnsmasqProcesses

T = TypeVar("T", DhcpHosts, DhcpOptions, DnsmasqOptions)

_POLL_INTERVAL = 0.5  # seconds between checks that dnsmasq still runs
_RESTART_INTERVAL = 1.0  # the least seconds between restarts, so that dnsmasq gets to answer

log = structlog.get_logger()


@dataclass
class _File(Generic[T]):
    """One of dnsmasq's files, and by UID what is known of the objects that go into it."""

    render: Callable[[T], list[str]]
    directive: str
    tried: dict[str, int] = field(default_factory=dict)  # The values are generations.
    accepted: dict[str, T] = field(default_factory=dict)


class DnsmasqSync:
    """Watches the three dnsmasq kinds, and gives the processes a new config after each change."""

    def __init__(self, client: Client, namespace: str, controller: str, processes: DnsmasqProcesses) -> None:
        self._client = client
        self._namespace = namespace
        self._controller = controller
        self._processes = processes
        self._events: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._hosts = _File(config_lines.of_hosts, "dhcp-host=")
        self._options = _File(config_lines.of_options, "dhcp-option=")
        self._settings = _File(config_lines.of_settings, "")

    def run(self) -> NoReturn:
        for kind in (DnsmasqOptions, DhcpHosts, DhcpOptions):
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()
        is_stale = False
        while True:
            self._processes.check()
            if is_stale := self._take_events() or is_stale:
                try:
                    self._processes.serve(self._read())
                    is_stale = False
                except (ApiError, Unreachable) as error:  # If it lasts, a watch fails and ends the run.
                    log.warning("the objects cannot be read, so nothing changes yet", error=str(error))
                time.sleep(_RESTART_INTERVAL)

    def _watch(self, kind: type[T]) -> None:
        try:
            # The watch only says when to read again, and that read deals with the invalid objects.
            for _ in self._client.watch(kind, namespace=self._namespace, set_aside={}):
                self._events.put(None)
        except Exception as error:
            self._events.put(error)

    def _take_events(self) -> bool:
        has_events = False
        with suppress(queue.Empty):
            while not (error := self._events.get(timeout=0 if has_events else _POLL_INTERVAL)):
                has_events = True
            raise error
        return has_events

    def _read(self) -> DnsmasqConfig:
        """Hosts before options: a reservation is written last, so its options are then there too."""
        hosts = self._servable(DhcpHosts, self._hosts)
        options = self._servable(DhcpOptions, self._options)
        settings = self._servable(DnsmasqOptions, self._settings)
        return DnsmasqConfig(
            [line for one in settings for line in config_lines.of_settings(one)],
            [line for one in hosts for line in config_lines.of_hosts(one)],
            [line for one in options for line in config_lines.of_options(one)],
            {host.ip: host.macs for one in hosts for host in one.spec.hosts if host.ip},
        )

    def _servable(self, kind: type[T], file: _File[T]) -> list[T]:
        """The last version of each object that dnsmasq accepted, so that a bad edit removes no entry."""
        present = {
            one.metadata.uid: one
            for one in list_all(self._client, kind, namespace=self._namespace)
            if isinstance(one, Unreadable) or one.spec.controller == self._controller
        }
        file.tried = {uid: file.tried[uid] for uid in present if uid in file.tried}
        for uid, obj in present.items():
            if not isinstance(obj, Unreadable) and file.tried.get(uid) != obj.metadata.generation:
                file.tried[uid] = obj.metadata.generation
                self._try(obj, file)
        file.accepted = {uid: file.accepted[uid] for uid in present if uid in file.accepted}
        return list(file.accepted.values())

    def _try(self, obj: T, file: _File[T]) -> None:
        try:
            # The lines are tested as a config file, since `--test` skips the files of hosts and options.
            self._processes.test([file.directive + line for line in file.render(obj)])
        except Invalid as error:
            log.warning("this version of an object is not served", name=obj.metadata.name, error=str(error))
            self._client.event(obj, "NotServed", str(error), warning=True)
        else:
            file.accepted[obj.metadata.uid] = obj
