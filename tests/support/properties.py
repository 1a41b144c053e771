"""What the property tests share."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# An RBAC object's name may be anything but "." and "..", without "/" or "%".
_ODD = st.text("ab:|@~ .,=*?#&+\\\"'[é東", min_size=1, max_size=6).filter(
    lambda name: name not in (".", "..")
)
NAMES = _ODD | _ODD.map(lambda ending: ending.rjust(253, "n"))


def seeded(examples):
    """The same examples in every run, however busy the machine is."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
