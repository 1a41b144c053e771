"""What can be tuned. Each field is a flag and a variable."""

from typing import Literal

from pydantic import Field, field_validator

from wireloom import Kind, UsageError

from ..apis.netcon.heartbeat import HeartbeatSettings
from ..kit.options import host_and_port

HELPER_IMAGE = "busybox:1.37"  # The kinds `bridge` and `dummy` name it too.


class Settings(HeartbeatSettings):
    lab_clusters: str = Field(
        default="",
        description="Selects the clusters that may run labs. Default: all but home, unless it is alone.",
    )
    lab_helper_image: str = Field(
        default=HELPER_IMAGE,
        pattern=r"^\S+$",
        description="Runs bridges, and sets up a node whose own image has no shell.",
    )
    lab_service_type: Literal["NodePort", "LoadBalancer", "ClusterIP"] = Field(
        default="NodePort", description="Of the Services that publish nodes' ports."
    )
    lab_gateway: str = Field(
        default="", description="HOST:PORT at which contestants reach `wireloom lab gateway`. Pools need it."
    )

    @field_validator("lab_clusters")
    @classmethod
    def _is_a_selector(cls, text: str) -> str:
        try:
            Kind("v1", "Secret", labels=text)
        except UsageError as error:
            raise ValueError(str(error)) from None
        return text

    @field_validator("lab_gateway")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        if text:
            host_and_port(text)
        return text
