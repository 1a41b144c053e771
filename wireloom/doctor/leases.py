"""Whether another installation has the controllers, in which case the roles refuse to start."""

from collections.abc import Iterable, Iterator

from ..api.controllers import ControllerSpec
from ..installation.guard import redis_address
from ..installation.lease_lock import DURATION, Holder, LeaseLock, LeaseRecord
from ..installation.overlap import refuse_overlap
from ..kube.client import KubeClient
from ..model.errors import Forbidden, Unreachable, WireloomError
from ..settings import Settings
from ..store import Store
from .findings import Finding, Status, from_message


def check(
    home: KubeClient,
    settings: Settings,
    controllers: Iterable[ControllerSpec],
    store: Store | None,
    timeout: float,
) -> Iterator[Finding]:
    if settings.read_only:  # It takes no Lease.
        return
    wanted = list(map(LeaseRecord.for_controller, controllers))
    names = {one.name for one in wanted}
    registration = LeaseRecord.for_registration(settings.installation).name
    try:
        me = _holder(settings, store)
        found = LeaseLock(home, settings, timeout=timeout).read().values()
        refuse_overlap(home, settings, me, wanted)
    except (Forbidden, Unreachable) as error:
        message = f"Whether another installation has the controllers is not known: {error}"
        yield Finding("unchecked", "leases", message, "Run this as an account that may list the Leases.")
        return
    except WireloomError as error:
        yield from_message("fault", "leases", str(error), "Delete that Lease, or stop its holder.")
        return
    live = [one for one in found if not one.released and one.age < DURATION]
    for holder in sorted({one.holder for one in live if one.holder}):
        is_namesake = holder.installation == me.installation
        held = [one for one in live if one.holder == holder]
        taken = sorted(one.controller for one in held if one.name in names)
        if is_namesake and not store:
            if taken or any(one.name == registration for one in held):
                message = f"The {holder} is running, and its processes cannot be seen without that Redis."
                remedy = "Give that Redis in WIRELOOM_REDIS, or run this in a Pod of the roles."
                yield Finding("unchecked", "processes", message, remedy)
        elif taken and not (is_namesake and (holder.token == me.token or holder.redis == me.redis)):
            status: Status = "warning" if settings.take_over else "fault"
            remedy = (
                "Pass --take-over to replace it, --read-only to look on, "
                "or another --lease-namespace if the two work on different objects."
            )
            remedy = "Leave out --take-over unless you mean to replace it." if settings.take_over else remedy
            yield Finding(status, "leases", f"The {holder} runs {', '.join(taken)}.", remedy)


def _holder(settings: Settings, store: Store | None) -> Holder:
    if not store:
        return Holder(settings.installation, "", "")
    connection = store.connection
    token = connection.hget(connection.keys.meta, "token")
    return Holder(settings.installation, redis_address(connection), token)
