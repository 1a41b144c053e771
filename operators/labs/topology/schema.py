"""The keys that we act on. Any other is kept, for `other_keys` to judge."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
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
Size = Annotated[int, BeforeValidator(_bytes)]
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


class Credentials(Section):
    username: Text = ""
    password: Text = ""


class StageCommand(Section):
    command: Command
    target: Literal["container", "host"] = "container"
    phase: Literal["on-enter", "on-exit"] = "on-enter"


class Stage(Section):
    exec: list[StageCommand] = []

    @field_validator("exec", mode="before")
    @classmethod
    def _may_be_by_phase(cls, given: Any) -> Any:
        """containerlab's first form of it: a list of commands under each phase."""
        if not isinstance(given, dict) or not all(isinstance(one, list) for one in given.values()):
            return given
        return [{"command": line, "phase": phase} for phase, lines in given.items() for line in lines]


StageName = Literal["create", "create-links", "configure", "healthy", "exit"]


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
    memory: Size = 0
    healthcheck: Healthcheck | None = None
    dns: Dns | None = None
    user: str = ""
    privileged: bool = True
    cap_add: list[str] = []
    startup_config: Text = ""
    suppress_startup_config: bool = False
    startup_delay: Seconds = 0
    license: str = ""
    credentials: Credentials | None = None
    hostname: str = ""
    aliases: list[str] = []
    ports: list[str] = []
    stages: dict[StageName, Stage] = {}


def _matching(pattern: str, advice: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(checked)


def _without_variables(script: str) -> str:
    """A value would be in the Pod's spec, and the shell would run it."""
    if isinstance(script, Private):
        raise ValueError('has a variable of the topology: give it in `env`, and write "$$NAME" here')
    return script


Path = Annotated[
    str, _matching(r"(/(?!\.\.?(/|$))[^/]+)+/?", "give a path that begins with /, such as /etc/motd")
]
PortName = Annotated[
    str,
    Field(max_length=60),
    _matching(
        r"[^{}]*(\{[0-9]{1,3}\}[^{}0-9][^{}]*)*\{[0-9]{1,3}\}[^{}]*",
        "write it as swp{1} or ge-0/0/{0}, with the first port's number in braces",
    ),
]


class NodeKind(Section):
    """A kind of node. In its `env`, commands and files, $(NAME) stands for one of the node's variables."""

    names: list[str] = []
    """Other names for it. In a catalog, the kind's own comes first."""
    extends: str = ""
    type: str = ""
    types: dict[str, "NodeKind"] = {}
    """What differs by type. A key has patterns such as sr-2s*, with spaces between them."""
    passive: bool = False
    """Whether it is only cabling, as a bridge is. It gets no DNS name, and only labels of `defaults`."""
    warning: str = ""
    """How it differs from containerlab's kind of that name."""
    variables: Texts = {}
    """For $(NAME) and for {{ .NAME }} in a startup config. The node does not see them."""

    image: str = ""
    entrypoint: Command = []
    cmd: Command = []
    env: Texts = {}
    env_as_argument: str = ""
    """Each variable is added to the `cmd` after this prefix."""
    sysctls: Texts = {}
    privileged: bool = True
    credentials: Credentials | None = None
    """The defaults of $(USERNAME) and $(PASSWORD)."""

    cpu_request: float = Field(default=0.02, gt=0, le=10_000)
    memory_request: Size = 64 << 20
    vm_memory: str = ""
    """The MiB of the virtual machine in it, which are requested as well."""

    interfaces: list[PortName] = []
    """The names that Linux may know its ports by, if not any. {1} is a number from 1 on."""
    port_aliases: list[PortName] = []
    """Other names of ethN. Each is written with the number of eth1."""
    ports_per_slot: int = Field(default=0, ge=0, le=1_000)
    each_port: Texts = {}
    """Variables whose text is repeated for each linked port, with its $(INTERFACE), $(SLOT) and $(PORT)."""
    hot_plug: bool = True
    """Whether it finds ports that come after its start. If not, it is replaced when its links change."""

    files: dict[Path, Text] = {}
    """Writable. A path that ends in / is a folder."""
    startup_config_path: Path | None = None
    default_config: Text = ""
    partial_configs: Literal["whole", "merged", "refused"] = "whole"
    """What becomes of an inline or `.partial` config. `merged` puts it at $(PARTIAL) in the default."""
    license_path: Path | None = None
    needs_license: bool = False

    prepare: Annotated[Text, AfterValidator(_without_variables)] = ""
    """A shell script that runs before each start, with the node's wires, variables and files."""
    healthcheck: Healthcheck | None = None
    exec: list[Command] = []
    """Run once it is healthy, before the topology's own."""

    @property
    def name(self) -> str:
        return self.names[0]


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
    endpoint: Endpoint | None = None
    mtu: int | None = Field(default=None, ge=SMALLEST_MTU, le=LARGEST_MTU)

    @field_validator("type")
    @classmethod
    def _in_any_case(cls, given: str) -> str:
        return given.strip().lower()

    @field_validator("mtu", mode="before")
    @classmethod
    def _zero_is_the_default(cls, given: Any) -> Any:
        return None if given == "0" else given


class Body(Section):
    defaults: NodeSettings = NodeSettings()
    kinds: dict[str, NodeSettings] = {}
    groups: dict[str, NodeSettings] = {}
    nodes: dict[str, NodeSettings] = Field(min_length=1)
    links: list[Link] = []


class Document(Section):
    name: str = ""
    prefix: str = "clab"
    topology: Body
    x_wireloom_kinds: dict[str, NodeKind] = {}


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
