"""What the runtime reports on the home object of a fan-out."""

from .conditions import Condition
from .models import Model

FIELD = "fanOut"
READY = "Ready"


class ClusterProblem(Model):
    cluster: str
    """The cluster's name."""
    state: str
    """Failing or Waiting."""
    message: str
    """The cause."""


class FanOutCounts(Model):
    selected: int
    """How many clusters are to have the object."""
    current: int
    """How many of those have it as it is now."""
    failing: int
    """In how many clusters its delivery or removal fails."""
    removing: int
    """How many clusters it is yet to be removed from."""
    problems: list[ClusterProblem]
    """The first few clusters that fail or wait."""
    stage: int | None = None
    """The stage that the latest edit has reached, from 1, while later ones wait for it."""
    stages: int | None = None
    """How many stages there are."""


class FanOutStatus(Model):
    fan_out: FanOutCounts | None = None
    """How far the object has got in its clusters."""
    conditions: list[Condition] | None = None
    """Ready is true once all selected clusters are current."""
