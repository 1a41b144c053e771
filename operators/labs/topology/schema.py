"""The keys that we act on. Any other is kept, for `other_keys` to judge."""

import re
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ...apis.nephio import LARGEST_MTU, SMALLEST_MTU
from .command_lines import words_of
from .findings import Findings
from .variables import Private

_SIZE = re.compile(
    r"(?P<number>[0-9]{1,15}(\.[0-9]+)?) ?((?P<prefix>[kmgt])(?P<binary>i)?)?b?", re.IGNORECASE
)


def _bytes(text: Any) -> int:
    if not (size := _SIZE.fullmatch(str(text))):
        raise ValueError("give a size such as 512MB or 2GiB")
    power = " kmgt".index((size["prefix"] or " ").lower())
    return int(float(size["number"]) * (1024 if size["binary"] else 1000) ** power)


def _may_stay_private(value: Any, as_plain_text: ValidatorFunctionWrapHandler) -> Any:
    return value if isinstance(value, Private) else as_plain_text(value)


Text = Annotated[str, WrapValidator(_may_stay_private)]
Command = Annotated[list[Text], BeforeValidator(words_of)]
Texts = dict[str, Annotated[Text, BeforeValidator(lambda value: "" if value is None else value)]]
Seconds = Annotated[int, Field(ge=0, le=86_400)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="allow", allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, given: Any) -> Any:
        """An unknown key is kept even if it is empty: it may be a node that is indented too far."""
        if isinstance(given, dict):
            known = {field.alias for field in cls.model_fields.values()}
            return {key: value for key, value in given.items() if value is not None or key not in known}
        return {} if given is None else given


class Healthcheck(Section):
    test: list[Text] = Field(min_length=1)
    start_period: Seconds = 0
    interval: Seconds = 30
    timeout: Seconds = 30
    retries: int = Field(default=3, ge=0, le=10_000)


class Dns(Section):
    servers: list[IPvAnyAddress] = Field(default=[], max_length=3)
    search: list[str] = []
    options: list[str] = []


class NodeSettings(Section):
    """The settings of a node, a group, a kind or the defaults."""

    kind: str = ""
    group: str = ""
    type: str = ""
    image: str = ""
    image_pull_policy: str = ""
    entrypoint: Command = []
    cmd: Command = []
    exec: list[Command] = []
    env: Texts = {}
    env_files: list[str] = []
    labels: Texts = {}
    sysctls: Texts = {}
    binds: list[str] = []
    cpu: float = Field(default=0, ge=0, le=10_000)
    memory: Annotated[int, BeforeValidator(_bytes)] = 0
    healthcheck: Healthcheck | None = None
    dns: Dns | None = None
    user: str = ""
    privileged: bool = True
    cap_add: list[str] = []
    startup_config: Text = ""
    suppress_startup_config: bool = False
    startup_delay: Seconds = 0


class Endpoint(Section):
    node: str
    interface: str
    mac: str = ""

    @model_validator(mode="before")
    @classmethod
    def _may_be_brief(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        node, colon, interface = given.partition(":")
        if not colon:
            raise ValueError(f"write {given} as NODE:INTERFACE")
        return {"node": node, "interface": interface}


class Link(Section):
    type: str = "veth"
    endpoints: list[Endpoint] = []
    mtu: int | None = Field(default=None, ge=SMALLEST_MTU, le=LARGEST_MTU)


class Body(Section):
    defaults: NodeSettings = NodeSettings()
    kinds: dict[str, NodeSettings] = {}
    groups: dict[str, NodeSettings] = {}
    nodes: dict[str, NodeSettings] = Field(min_length=1)
    links: list[Link] = []


class Document(Section):
    name: str = ""
    topology: Body


def validated(content: Any, findings: Findings) -> Document:
    if not isinstance(content, dict):
        findings.refuse("topology", "is missing: this is no containerlab file")
        findings.give_up()
    try:
        document = Document.model_validate(content)
    except ValidationError as error:
        for fault in error.errors(include_url=False):
            key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
            cause = {"missing": "is missing", "model_type": "should be a mapping"}.get(fault["type"])
            findings.refuse(key.lstrip("."), cause or fault["msg"].removeprefix("Value error, "))
        findings.give_up()
    return document
