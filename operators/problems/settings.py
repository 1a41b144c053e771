"""What can be tuned. Each field is a flag and a variable."""

from typing import Self

from pydantic import Field, model_validator

from ..apis.netcon.heartbeat import HeartbeatSettings


class Settings(HeartbeatSettings):
    cpu_weight: float = Field(default=1.0, ge=0, description="How much CPU load counts against a Worker.")
    memory_weight: float = Field(default=3.0, ge=0, description="How much memory use counts against it.")
    memory_threshold: float = Field(
        default=90.0, ge=0, description="The percentage of memory in use above which it gets no new lab."
    )
    temperature: float = Field(
        default=0.1, gt=0, description="Near 0 the least loaded Worker always wins. Higher spreads labs out."
    )
    problems_unready_timeout: float = Field(
        default=900, gt=0, description="Seconds for which a placed spare may be unready until it is replaced."
    )

    @model_validator(mode="after")
    def _some_load_counts(self) -> Self:
        if not self.cpu_weight + self.memory_weight:
            raise ValueError("cpu_weight and memory_weight cannot both be 0")
        return self
