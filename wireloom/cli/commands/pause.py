"""`wireloom pause` and `resume`."""

from contextlib import suppress
from datetime import UTC, datetime

from ... import output
from ...installation.private_redis import open_store
from ...model.errors import UsageError, WireloomError
from ...observability.queue_rows import check_filter
from ...observability.situation import Situation
from ...settings import FleetSettings, HomeSettings, PauseSettings, PauseTarget, StoreSettings
from ...store import Store


def pause(*, target: PauseSettings, where: StoreSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """Start no more keys of a controller, of a cluster, or at all.

    Changes queue up meanwhile. The pause is stored in the home cluster, so it outlasts Redis.
    """
    from ...installation.pause_changes import change_pauses

    name, store = _name(target), store_if_known(where)
    if store:
        check_filter(Situation(store), target)
    reason = ", ".join(filter(None, [target.reason, f"since {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"]))
    change_pauses(where.installation, home, fleet, store, lambda reasons: reasons | {name: reason})
    output.say(f"Paused {name.replace('/', ' ')}.")


def resume(*, target: PauseTarget, where: StoreSettings, home: HomeSettings, fleet: FleetSettings) -> None:
    """End a pause. --all ends every one."""
    from ...installation.pause_changes import change_pauses

    name = _name(target)

    def without_it(reasons: dict[str, str]) -> dict[str, str]:
        if not target.all and name not in reasons:
            paused = ", ".join(reasons).replace("/", " ") or "nothing"
            raise WireloomError(f"{name.replace('/', ' ')} has no pause of its own. Paused are: {paused}")
        return {other: reason for other, reason in reasons.items() if not target.all and other != name}

    left = change_pauses(where.installation, home, fleet, store_if_known(where), without_it)
    output.say(f"Resumed {name.replace('/', ' ')}.")
    if left:
        output.note(f"Still paused: {', '.join(left).replace('/', ' ')}.")


def _name(target: PauseTarget) -> str:
    given = {
        f"controller/{target.controller}": target.controller,
        f"cluster/{target.cluster}": target.cluster,
    }
    match [name for name, is_given in (given | {"all": target.all}).items() if is_given]:
        case [name]:
            return name
    raise UsageError("give one of --controller NAME, --cluster NAME and --all")


def store_if_known(where: StoreSettings) -> Store | None:
    """A pause or an abort must work when Redis does not."""
    with suppress(WireloomError):
        (store := open_store(where)).connection.check()
        return store
    output.note("Redis cannot be reached, so no name is checked. The watchers will pass the change on.")
    return None
