"""A Worker's heartbeat: a Lease of its name, which its agent renews and the problems operator reads."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from wireloom import Model, Resource

from ...kit.names import NAMESPACE_PATTERN
from .kinds import DEFAULT_NAMESPACE

_DEFAULT_LEASE_SECONDS = 5


class HeartbeatSettings(BaseModel):
    """The flag on which the reader of the Leases and their writers must agree."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    problems_heartbeat_namespace: str = Field(
        default=DEFAULT_NAMESPACE, pattern=NAMESPACE_PATTERN, description="Where the Workers' Leases are."
    )


class LeaseSpec(Model):
    renew_time: datetime | None = None
    lease_duration_seconds: int | None = None


class Lease(Resource, api_version="coordination.k8s.io/v1", crd=False):
    """A Worker's heartbeat, which has its name."""

    spec: LeaseSpec = Field(default_factory=LeaseSpec)


def time_to_live(lease: Lease | None, *, now: float) -> float:
    """The seconds for which its Worker still counts as alive, or 0."""
    if lease is None or lease.spec.renew_time is None:
        return 0
    duration = lease.spec.lease_duration_seconds or _DEFAULT_LEASE_SECONDS
    return max(lease.spec.renew_time.timestamp() + duration - now, 0)
