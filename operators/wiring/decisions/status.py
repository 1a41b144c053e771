"""A Link's status, given its ends with their Ports as last written."""

from wireloom import Condition

from ...apis.nephio import WIRED, EndStatus, LinkStatus
from . import names
from .ends import End
from .terms import Terms


def link_status(ends: list[End], vni: int) -> LinkStatus:
    """The MTU is left out, and so stays as it is shown, while an agent has yet to apply a change."""
    status = LinkStatus(vni=vni, ends=list(map(_end_status, ends)))
    if all(end.is_up for end in ends):
        status.mtu = _mtu(ends)
    elif not all(end.report and end.report.has_interface for end in ends):
        status.mtu = None
    return status


def wired(ends: list[End], vni: int, terms: Terms, *, shown: Condition | None) -> Condition:
    """`shown` is the Link's present condition, if that is of its present spec."""
    for reason, fault in ("HostNotReady", _dead_host), ("Failure", _refusal):
        if faults := dict.fromkeys(filter(None, map(fault, ends))):
            return not_wired(reason, "; ".join(faults))
    for lack in _lack_of_a_place, _lack_of_an_interface:
        if waits := _waits(ends, list(map(lack, ends))):
            return not_wired("Wiring", waits)

    has_carrier = all(end.report and end.report.state == "Up" for end in ends)
    excuses = list(filter(None, map(_inability_to_probe, ends))) if _udp_port(ends) else []
    needs_proof = _udp_port(ends) and not excuses
    path_mtu = min((end.path_mtu for end in ends if end.is_up and end.path_mtu is not None), default=None)
    if has_carrier and needs_proof and (cut := _cut(ends, path_mtu)):
        return not_wired("Unreachable", cut)

    waits = _waits(ends, ["" if end.is_up else _the_agent(end) for end in ends])
    if not waits and needs_proof and path_mtu is None:
        waits = f"It waits for a probe to pass {_path(ends)}"
    if waits:
        # A wire that works goes on working while its agents change its MTU or begin to probe.
        return shown if shown and shown.status and has_carrier else not_wired("Wiring", waits)
    return Condition(type=WIRED, status=True, reason="Success", message=_summary(ends, vni, terms, excuses))


def not_wired(reason: str, message: str) -> Condition:
    return Condition(type=WIRED, status=False, reason=reason, message=message)


def _summary(ends: list[End], vni: int, terms: Terms, excuses: list[str]) -> str:
    sides = " to ".join(f"{names.veth(end.interface)} on {end.host}" for end in ends)
    port = f", UDP port {_udp_port(ends)}" if _udp_port(ends) else ""
    summary = f"VNI {vni}: {sides}{port}, MTU {_mtu(ends)}"
    if _mtu(ends) < terms.mtu:
        why = "needs proof" if excuses else "does not pass between the hosts"
        summary += f". The preferred MTU of {terms.mtu} {why}"
    return f"{summary}. Not proven: {'; '.join(excuses)}" if excuses else summary


def _end_status(end: End) -> EndStatus:
    if not (end.port and end.port.spec.built):
        return EndStatus(cluster=end.where.cluster)
    spec = end.port.spec
    return EndStatus(
        cluster=end.where.cluster,
        host=spec.host,
        pod=spec.pod,
        pod_uid=spec.pod_uid,
        device=names.veth(spec),
        tunnel=names.tunnel(spec) if spec.vni and spec.peer else "",
        interface_id=end.details.interface_id if end.details else "",
    )


def _dead_host(end: End) -> str:
    return f"host {end.host} is not Ready" if end.is_host_down else ""


def _refusal(end: End) -> str:
    report = end.report
    return (
        f"{end.interface.title}: {report.message}" if report and report.state in ("Refused", "Failed") else ""
    )


def _waits(ends: list[End], lacks: list[str]) -> str:
    pairs = zip(ends, lacks, strict=True)
    return "; ".join(f"{end.interface.title} waits for {lack}" for end, lack in pairs if lack)


def _lack_of_a_place(end: End) -> str:
    return end.where.lack


def _lack_of_an_interface(end: End) -> str:
    if not end.report:
        return _the_agent(end)
    return "" if end.report.has_interface else end.report.message


def _inability_to_probe(end: End) -> str:
    cause = end.details.probe_error if end.details else "it or that cluster's CRD of Ports is too old"
    return cause and f"{_the_agent(end)} cannot probe, as {cause}"


def _cut(ends: list[End], path_mtu: int | None) -> str:
    if path_mtu is None or path_mtu >= _mtu(ends):
        return ""
    if not path_mtu:
        return f"No frame passes both ways {_path(ends)}"
    return f"Small frames pass {_path(ends)}, but not those of MTU {_mtu(ends)}: the most is {path_mtu}"


def _path(ends: list[End]) -> str:
    hosts = " and ".join(f"{end.host} ({end.address})" for end in ends)
    return f"between {hosts} on UDP port {_udp_port(ends)}"


def _mtu(ends: list[End]) -> int:
    return min(end.port.spec.mtu for end in ends if end.port)


def _udp_port(ends: list[End]) -> int:
    """0 for a wire on one host."""
    return max(end.port.spec.udp_port for end in ends if end.port)


def _the_agent(end: End) -> str:
    return f"the agent on host {end.where.place and end.where.place.host} of cluster {end.where.cluster}"
