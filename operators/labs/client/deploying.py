"""Getting a Lab, and waiting until it is ready or gone."""

import time
from collections.abc import Iterator

from wireloom import Client, WireloomError, output

from ..resources import Lab

_TERMINAL_REASONS = ("Invalid", "NoRoom")


def require_crd(client: Client) -> None:
    if not client.has(Lab):
        raise WireloomError("the cluster has no Labs: wireloom crds labs | kubectl apply --server-side -f -")


def get(client: Client, namespace: str, name: str) -> Lab:
    require_crd(client)
    if (lab := client.get(Lab, name, namespace=namespace)) is None:
        raise WireloomError(f"there is no lab {name} in namespace {namespace}")
    return lab


def await_ready(client: Client, lab: Lab, *, timeout: float) -> Lab:
    told: dict[str, str] = {}
    for latest in _versions(client, lab, timeout):
        if latest is None or latest.metadata.deletion_timestamp:
            raise WireloomError(f"lab {lab.metadata.name} is being destroyed: deploy it when it has gone")
        lab, ready = latest, latest.readiness
        if ready.reason in _TERMINAL_REASONS:
            raise WireloomError(f"lab {lab.metadata.name} cannot start: {ready.message}")
        for subject, news in _progress(lab) if ready.status is not None else ():
            if told.get(subject) != news:
                told[subject] = news
                output.note(f"{subject}: {news}")
        if ready.status:
            return lab
    raise WireloomError(
        f"lab {lab.metadata.name} is not ready after {timeout:g} s, and stays: {lab.readiness.message}"
    )


def await_gone(client: Client, lab: Lab, *, timeout: float) -> None:
    for latest in _versions(client, lab, timeout):
        if latest is None:
            return
        lab = latest
    raise WireloomError(
        f"lab {lab.metadata.name} is still there after {timeout:g} s: {lab.readiness.message}"
    )


def _progress(lab: Lab) -> Iterator[tuple[str, str]]:
    for node in lab.status.nodes:
        yield node.name, f"{node.state} in {node.cluster}" + (f": {node.message}" if node.message else "")
    if lab.status.links:
        yield "links", f"{lab.status.wired_links} wired"


def _versions(client: Client, lab: Lab, timeout: float) -> Iterator[Lab | None]:
    """Each version of the Lab for `timeout` seconds, with None once it has gone."""
    deadline, is_there = time.monotonic() + timeout, False
    kind = Lab.narrowed(fields=f"metadata.name={lab.metadata.name}")
    for what, found in client.watch(kind, namespace=lab.metadata.namespace, timeout=1):
        if found:
            is_there = what != "DELETED" and found.metadata.uid == lab.metadata.uid
            yield found if is_there else None
        elif not is_there:
            yield None
        if time.monotonic() > deadline:
            return
