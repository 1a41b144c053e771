"""Which of this environment's libraries an image needs."""

from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def libraries_for(requirements, *, without=()):
    """The names of all that these bring, except Wireloom itself and what comes only through `without`."""
    wanted, seen = [(line, "") for line in requirements], set()
    for line, extra in wanted:  # which grows
        need = Requirement(line)
        name = canonicalize_name(need.name)
        if name not in without and (not need.marker or need.marker.evaluate({"extra": extra})):
            for part in {(name, one) for one in ("", *need.extras)} - seen:
                seen.add(part)
                wanted += ((more, part[1]) for more in metadata.requires(name) or ())
    return {name for name, _ in seen} - {"wireloom"}
