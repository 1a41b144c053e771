"""Keeps a real dnsmasq serving what the objects say."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn, TypeVar

import structlog

from wireloom import ApiError, Client, Unreachable

from ..decisions import lines
from ..decisions.inputs import Invalid
from ..dnsmasq import DhcpHosts, DhcpOptions, DnsmasqOptions
from .daemons import Daemons, Served

T = TypeVar("T", DhcpHosts, DhcpOptions, DnsmasqOptions)

_GLANCE = 0.5  # at whether dnsmasq still runs
_RESPITE = 1.0  # in which dnsmasq answers before its next restart, however fast the objects change

log = structlog.get_logger()


class Keeper:
    def __init__(self, client: Client, namespace: str, controller: str, daemons: Daemons) -> None:
        self._client = client
        self._namespace = namespace
        self._controller = controller
        self._daemons = daemons
        self._news: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        self._verdicts: dict[tuple[str, int], list[str]] = {}  # by UID and generation

    def run(self) -> NoReturn:
        for kind in (DnsmasqOptions, DhcpHosts, DhcpOptions):
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()
        is_stale = False
        while True:
            self._daemons.check()
            if is_stale := self._take_news() or is_stale:
                try:
                    self._daemons.serve(self._read())
                    is_stale = False
                except (ApiError, Unreachable) as error:  # a refusal that lasts ends the watches
                    log.warning("the objects cannot be read, so nothing changes yet", error=str(error))
                time.sleep(_RESPITE)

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
                    self._verdicts[key] = render(obj)
                    # As a config file, since `--test` skips the files of hosts and options.
                    self._daemons.test(directive + line for line in self._verdicts[key])
                except Invalid as error:
                    self._verdicts[key] = []
                    log.warning("an object is left out", name=obj.metadata.name, error=str(error))
                    self._client.event(obj, "NotServed", str(error), warning=True)
            rendered += self._verdicts[key]
        return rendered
