"""What can be tuned. Each field is a flag and a variable."""

from pydantic import BaseModel, Field

from ..kit.names import NAMESPACE_PATTERN

NAMESPACE = "pxe"


class Settings(BaseModel, frozen=True):
    pxe_namespace: str = Field(
        default=NAMESPACE, pattern=NAMESPACE_PATTERN, description="Of the boot services and the Secrets."
    )
