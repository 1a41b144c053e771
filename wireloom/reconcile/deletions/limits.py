"""What `--max-deletes` says of each controller. Each of its values is N or CONTROLLER=N."""

from collections.abc import Collection
from functools import cache

from ...api.fan_out import is_coordinator


def limit_of(values: tuple[str, ...], controller: str) -> int | None:
    limits = _by_name(values)
    return limits.get(controller, limits.get(""))


def complaint(values: tuple[str, ...], controllers: Collection[str]) -> str:
    """What to say if a value names none of these controllers. A coordinator deletes nothing itself."""
    known = sorted(name for name in controllers if not is_coordinator(name))
    if not (unknown := sorted(_by_name(values).keys() - {"", *known})):
        return ""
    return (
        f"--max-deletes names {unknown[0]!r}, which is no controller: there are {', '.join(known) or 'none'}"
    )


@cache
def _by_name(values: tuple[str, ...]) -> dict[str, int]:
    """Of two values for one controller, the later counts."""
    return {name: int(number) for name, _, number in (value.rpartition("=") for value in values)}
