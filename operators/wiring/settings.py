"""What can be tuned. Each field is a flag and a variable."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from ..apis.nephio import LARGEST_MTU, SMALLEST_MTU
from ..kit.names import NAMESPACE_PATTERN

LAST_VNI = 2**24 - 1
LAST_UDP_PORT = 65535


class Settings(BaseModel, frozen=True):
    wiring_model_namespace: str = Field(
        default="network-system",
        pattern=NAMESPACE_PATTERN,
        description="Where the NodeModels and the VXLANIndex are, in the home cluster.",
    )
    wiring_first_vni: int = Field(
        default=100_000, ge=1, le=LAST_VNI, description="The lowest VNI for Links. CNI plugins use low ones."
    )
    wiring_last_vni: int = Field(default=LAST_VNI, ge=1, le=LAST_VNI, description="The highest.")
    # Calico drops packets for the standard port, 4789, that come from hosts outside its cluster.
    wiring_vxlan_port: int = Field(
        default=14789, ge=1, le=LAST_UDP_PORT, description="The UDP port of new Links' tunnels."
    )
    wiring_mtu: int = Field(
        default=1450, ge=SMALLEST_MTU, le=LARGEST_MTU, description="The MTU of a Link that names none."
    )

    @model_validator(mode="after")
    def _the_pool_is_not_empty(self) -> Self:
        if self.wiring_first_vni > self.wiring_last_vni:
            raise ValueError("wiring_first_vni cannot be above wiring_last_vni")
        return self
