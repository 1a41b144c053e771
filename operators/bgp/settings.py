"""What can be tuned. Each field is a flag and a variable, and most are cni-nanny's."""

import re
from ipaddress import IPv4Address
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ..kit.names import DOTTED_NAME, LABEL_KEY_PATTERN, NAMESPACE_PATTERN
from ..kit.options import DropInSettings

NAMESPACE = "cni-nanny"
SERVICE_ACCOUNT = "cni-nanny-controller-manager"
PROBES, MOST_PROBES, FIRST_TARGET = 10, 256, IPv4Address("8.8.8.0")

_DOTTED_AS = r"^([0-9]+)[.]([0-9]+)$"


def _plain_as(given: object) -> object:
    """Calico also reads the dotted notation of RFC 5396, in which 1.10 is 65546."""
    if not (isinstance(given, str) and (dotted := re.match(_DOTTED_AS, given.strip()))):
        return given
    high, low = map(int, dotted.groups())
    if max(high, low) >= 2**16:
        raise ValueError("each half of a dotted AS number is 65535 at most")
    return high * 2**16 + low


_PlainAs = Annotated[int, Field(ge=1, lt=2**32)]  # BIRD refuses a whole config that has AS 0.
AsNumber = Annotated[
    _PlainAs,
    BeforeValidator(_plain_as, json_schema_input_type=_PlainAs | Annotated[str, Field(pattern=_DOTTED_AS)]),
]


class Settings(DropInSettings):
    """The flags of the bgp operator, and of the discovery Jobs that it starts."""

    namespace: str = Field(
        default=NAMESPACE, pattern=NAMESPACE_PATTERN, description="Of the discoveries and their Jobs."
    )
    default_name: str = Field(
        default="default", pattern=f"^{DOTTED_NAME}$", description="The LabelDiscovery's name."
    )
    node_topology_label: str = Field(
        default="topology.kubernetes.io/zone",
        pattern=LABEL_KEY_PATTERN,
        description="The label that names a rack.",
    )
    job_image_name: str = Field(
        default="cni-nanny-discovery", pattern=r"^\S+$", description="The Jobs' image."
    )
    job_image_tag: str = Field(default="latest", pattern=r"^\S+$", description="That image's tag.")
    bgp_job_command: list[str] = Field(
        default=["wireloom", "bgp", "discover"],
        description="The Jobs' program. [] is the image's entrypoint.",
    )
    bgp_job_deadline: int = Field(default=300, ge=1, description="Seconds after which a Job has failed.")
    service_account_name: str = Field(
        default=SERVICE_ACCOUNT, pattern=f"^{DOTTED_NAME}$", description="The Jobs' service account."
    )
    bgp_remote_as: AsNumber | None = Field(
        default=None, description="The routers' AS number. Without it no peer is made or changed."
    )
    bgp_filters: str | None = Field(
        default=None,
        pattern=f"^({DOTTED_NAME}(,{DOTTED_NAME})*)?$",
        description="Names of BGPFilters, with commas between, or '' for none. Without it peers keep theirs.",
    )
    bgp_neighbor_count: int = Field(default=1, ge=1, description="How many routers a rack has at least.")
    bgp_prune_peers: bool = Field(default=False, description="Delete the peers that a rack no longer has.")
    traceroute_count: int = Field(
        default=PROBES, ge=1, le=MOST_PROBES, description="How many probes to send."
    )
    bgp_traceroute_target: IPv4Address = Field(
        default=FIRST_TARGET, description="Where the first probe goes. Each other goes to the next address."
    )
    requeue_interval: float = Field(
        default=10, gt=0, le=525_600, description="The most minutes between a rack's passes, or its Jobs."
    )
    host_endpoint_interface: str = Field(
        default="", pattern=r"^[^\s/]{0,15}$", description="Give each Node a HostEndpoint for this interface."
    )

    @model_validator(mode="after")
    def _discovery_can_succeed(self) -> Self:
        if self.bgp_neighbor_count > self.traceroute_count:
            raise ValueError("a probe finds one router, so bgp_neighbor_count cannot exceed traceroute_count")
        if int(self.bgp_traceroute_target) + self.traceroute_count > 2**32:
            raise ValueError("traceroute_count addresses do not follow bgp_traceroute_target")
        return self
