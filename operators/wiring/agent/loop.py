"""The agent: follow this host's Ports, build what they say, and report what is there."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn

import structlog

from wireloom import Client, Conflict, InvalidObject, Key, NotFound, WireloomError

from ..decisions import devices, names
from ..resources import HOST_LABEL, Port, PortDetails, PortSpec, PortStatus
from .builder import DeviceBuilder, PortResult
from .cri import ContainerRuntime
from .kernel import Kernel
from .prober import Prober, Target

_TICK = 0.25
_SWEEP_INTERVAL = 30.0  # seconds between full passes, for changes that the kernel does not announce
_SWEEP_SHARE = 0.1  # the most of our time that full passes take, however often others change devices
_LONGEST_RETRY = 4.0

log = structlog.get_logger()


class _WatchEvent(NamedTuple):
    what: str
    port: Port | None
    invalid: dict[str, str]  # The problem of each Port that is invalid at this point, by the Port's name.


class _PathChanged:
    """The prober has a new finding."""


class Agent:
    """One host's control loop. It builds when a Port or a device changes, and retries with backoff."""

    def __init__(self, client: Client, host: str, *, underlay: str, runtime_socket: str) -> None:
        self._client = client
        self._host = host
        self._kernel = Kernel()
        self._builder = DeviceBuilder(self._kernel, ContainerRuntime(runtime_socket), underlay)
        self._events: queue.SimpleQueue[_WatchEvent | _PathChanged | Exception] = queue.SimpleQueue()
        self._prober = Prober(on_change=lambda: self._events.put(_PathChanged()))
        self._ports: dict[str, Port] = {}
        self._reported: dict[str, PortStatus | None] = {}  # by UID
        self._invalid: dict[str, str] = {}
        self._is_synced = False

    def run(self) -> NoReturn:
        """The devices stay when it ends, so that an upgrade stops no traffic."""
        self._start_thread("watch", self._watch)
        self._start_thread("probe", self._prober.run)
        # A pass before the first list would remove devices whose Ports are unseen.
        while not self._is_synced:
            self._take_events()
        log.info("agent started", host=self._host, ports=len(self._ports))
        next_pass = rested = 0.0
        retry, is_disturbed = _TICK, False
        while True:
            has_changes = next_pass and self._take_events()
            is_disturbed |= self._kernel.has_changed()
            began = time.monotonic()
            thorough = began >= rested and (is_disturbed or began >= next_pass)
            if not (has_changes or thorough or began >= next_pass):
                continue
            is_settled = self._make_pass(thorough=thorough)
            if thorough:
                rest = min((time.monotonic() - began) / _SWEEP_SHARE, _SWEEP_INTERVAL)
                is_disturbed, rested = False, began + rest
            retry = _TICK if has_changes or is_settled else min(_LONGEST_RETRY, retry * 2)
            next_pass = time.monotonic() + (_SWEEP_INTERVAL if is_settled else retry)

    def _start_thread(self, name: str, work: Callable[[], None]) -> None:
        """If the thread fails, so does the agent."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self._events.put(error)

        threading.Thread(target=run, name=name, daemon=True).start()

    def _watch(self) -> None:
        labels = {HOST_LABEL: names.host_label(self._host)}
        set_aside: dict[Key, InvalidObject] = {}
        for what, port in self._client.watch(Port, labels=labels, set_aside=set_aside):
            invalid = {key.name: str(error) for key, error in set_aside.items()}
            self._events.put(_WatchEvent(what, port, invalid))

    def _take_events(self) -> bool:
        """Drains the queue, waiting up to a tick. Returns whether more than our own reports has changed."""
        has_changes, timeout = False, _TICK
        with suppress(queue.Empty):
            while not isinstance(event := self._events.get(timeout=timeout), Exception):
                timeout = 0
                if isinstance(event, _PathChanged):
                    has_changes = True
                    continue
                what, port, invalid = event
                self._is_synced |= what == "SYNCED"
                has_changes |= self._note_invalid(invalid)
                has_changes |= port is not None and self._note(port, is_gone=what == "DELETED")
            raise event
        return has_changes

    def _note_invalid(self, invalid: dict[str, str]) -> bool:
        if invalid == self._invalid:
            return False
        for name, problem in invalid.items() - self._invalid.items():
            log.warning("a Port is invalid, so its devices stay as they are", port=name, error=problem)
        for uid in [uid for uid, port in self._ports.items() if port.metadata.name in invalid]:
            del self._ports[uid], self._reported[uid]
        self._invalid = invalid
        return True

    def _note(self, port: Port, *, is_gone: bool) -> bool:
        uid = port.metadata.uid
        before = self._ports.pop(uid, None)
        if is_gone or port.spec.host != self._host:
            self._reported.pop(uid, None)
            return True
        self._ports[uid] = port
        if port.status and port.status.host != self._host:  # the last host's report may land after ours
            self._reported[uid] = port.status
            return True
        self._reported.setdefault(uid, port.status)
        return not before or before.metadata.generation != port.metadata.generation

    def _make_pass(self, *, thorough: bool) -> bool:
        """Builds and reports once, and returns whether nothing is left to retry."""
        frozen = devices.frozen((one.spec for one in self._ports.values()), self._invalid)
        ports = [one for one in self._ports.values() if not frozen or names.veth(one.spec) not in frozen]
        veths = devices.wanted_veths(one.spec for one in ports)
        if thorough:  # A CRD that dropped the details may have been replaced since.
            self._reported |= {
                uid: None for uid, one in self._ports.items() if one.status and not one.status.details
            }
        results = self._builder.build(veths, spared=frozen, thorough=thorough)
        probed = self._probe({name: spec for name, spec in veths.items() if results[name].state == "Up"})
        try:
            for port in ports:
                name = names.veth(port.spec)
                result = results[name] if port.spec.built else PortResult("Removed")
                self._report(port, result, self._details(port, *probed.get(name, (None, ""))))
        except WireloomError as error:
            log.warning("cannot report, and will try again", error=str(error))
            return False
        return all(result.state in ("Up", "Down") for result in results.values())

    def _probe(self, wired: dict[str, PortSpec]) -> dict[str, tuple[Target, str]]:
        """Probes what the Ports ask for. Returns each veth's target, and why that cannot be probed."""
        targets = {
            name: (devices.route_of(spec.udp_port, spec.peer, spec.probe), spec.probe.mtu)
            for name, spec in wired.items()
            if spec.vni and spec.probe
        }
        errors = self._builder.probe_devices.build(
            {route for route, _ in targets.values()}, self._builder.address
        )
        self._prober.follow({target for target in targets.values() if target[0].udp_port not in errors})
        return {name: (target, errors.get(target[0].udp_port, "")) for name, target in targets.items()}

    def _details(self, port: Port, target: Target | None, probe_error: str) -> PortDetails:
        details = PortDetails(
            observed_generation=port.metadata.generation,
            interface_id=self._builder.interface_id(names.veth(port.spec)),
            probe_error=probe_error,
        )
        if target and not probe_error:
            details.path_mtu = self._prober.path_mtu(target)
            last = (status := self._reported[port.metadata.uid]) and status.details
            # After a restart, the last finding stands until there is a new one.
            if details.path_mtu is None and last and last.observed_generation == port.metadata.generation:
                details.path_mtu = last.path_mtu
        return details

    def _report(self, port: Port, result: PortResult, details: PortDetails) -> None:
        status = PortStatus(
            **result._asdict(),
            host=self._host,
            pod_uid=port.spec.pod_uid,
            address=self._builder.address,
            observed_generation=port.metadata.generation,
            details=details,
        )
        if status != self._reported[port.metadata.uid]:
            with suppress(NotFound, Conflict, InvalidObject):  # The watch will say what became of the Port.
                # A CRD that is too old drops the details, and the Link then says so.
                self._client.patch_status(port, status.model_dump(), allow_loss=True)
                self._reported[port.metadata.uid] = status
                log.info(
                    "port changed",
                    port=port.spec.title,
                    state=result.state,
                    detail=result.message,
                    path_mtu=details.path_mtu,
                )
