"""What can be tuned. Each field is a flag and a variable."""

from typing import Literal

from pydantic import Field, SecretStr

from ..apis.srlinux import sr_cli
from ..kit.names import NAMESPACE_PATTERN
from ..kit.options import DropInSettings

NAMESPACE = "srlinux-controller"  # where KNE looks for the operator


class Settings(DropInSettings):
    srlinux_license_namespace: str = Field(
        default=NAMESPACE, pattern=NAMESPACE_PATTERN, description="Where each cluster's srlinux-licenses is."
    )
    srlinux_init_image: str = Field(
        default="ghcr.io/srl-labs/init-wait:latest", min_length=1, description="For nodes that name none."
    )
    srlinux_username: str = Field(default=sr_cli.USER, min_length=1, description="Who logs in over SSH.")
    srlinux_password: SecretStr = Field(
        default=SecretStr(sr_cli.FACTORY_PASSWORD), description="That user's password."
    )
    srlinux_ssh_port: int = Field(default=22, ge=1, le=65535, description="The nodes' SSH port.")
    srlinux_ssh_timeout: float = Field(
        default=30, gt=0, le=600, description="Seconds for a login. A command gets twice that."
    )
    srlinux_reach: Literal["exec", "auto", "direct", "forward"] = Field(
        default="exec",
        description="exec and auto run sr_cli in the Pod. direct and forward log in over SSH.",
    )
    srlinux_host_keys: str = Field(
        default="",
        description="The public keys that direct accepts. By default it reads each node's by exec.",
    )

    @property
    def uses_ssh(self) -> bool:
        return self.srlinux_reach in ("direct", "forward")
