"""The keys that we act on. Any other is kept, and gets a warning."""

import difflib
import io
import re
import shlex
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    ValidationError,
    model_validator,
)

from ...wiring.resources import LARGEST_MTU, SMALLEST_MTU
from .findings import Findings

_NO_MANAGEMENT_NETWORK = "a node's eth0 is on its cluster's Pod network"
_NOT_ON_A_HOST = "Kubernetes chooses the host and how a container runs on it"
_WHY_IGNORED = {
    **dict.fromkeys(
        ["mgmt", "mgmt-ipv4", "mgmt-ipv6", "mgmt_ipv4", "mgmt_ipv6", "network-mode", "aliases"],
        _NO_MANAGEMENT_NETWORK,
    ),
    **dict.fromkeys(["runtime", "cpu-set", "devices", "auto-remove", "sandbox", "kernel"], _NOT_ON_A_HOST),
    **dict.fromkeys(["stages", "wait-for"], "all nodes start together"),
    **dict.fromkeys(["ipv4", "ipv6", "vars"], "set addresses with exec lines or a startup config"),
    "ports": "no port of a host is published; use a Service or kubectl port-forward",
    "prefix": "a lab's Pods have a namespace to themselves",
    "license": "SR Linux takes its licence from the Secret srlinux-licenses",
    "restart-policy": "a node that ends is always restarted",
}
_COMMENT = re.compile(r"\s*#")
_SIZE = re.compile(
    r"(?P<number>[0-9]{1,15}(\.[0-9]+)?) ?((?P<prefix>[kmgt])(?P<binary>i)?)?b?", re.IGNORECASE
)


def _words(line: Any) -> list[str]:
    """As containerlab splits it: quotes count, a word that starts with # ends it, and there is no shell."""
    if not isinstance(line, str):
        raise ValueError("give a command as one line of text, in quotes if it has ': '")
    stream, words = io.StringIO(line), []
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    while not _COMMENT.match(line, stream.tell()) and (word := lexer.get_token()) is not None:
        words.append(word)
    return words


def _bytes(text: Any) -> int:
    if not (size := _SIZE.fullmatch(str(text))):
        raise ValueError("give a size such as 512MB or 2GiB")
    power = " kmgt".index((size["prefix"] or " ").lower())
    return int(float(size["number"]) * (1024 if size["binary"] else 1000) ** power)


Command = Annotated[list[str], BeforeValidator(_words)]
Texts = dict[str, Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]]
Seconds = Annotated[int, Field(ge=0, le=86_400)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="allow", allow_inf_nan=False, alias_generator=lambda name: name.replace("_", "-")
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_absent(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return {} if given is None else given


class Healthcheck(Section):
    test: list[str] = Field(min_length=1)
    start_period: Seconds = 0
    interval: Seconds = 30
    timeout: Seconds = 30
    retries: int = Field(default=3, ge=0, le=10_000)


class Dns(Section):
    servers: list[IPvAnyAddress] = Field(default=[], max_length=3)
    search: list[str] = []
    options: list[str] = []


class NodeSettings(Section):
    """Of a node, a group, a kind or the defaults."""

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
    startup_config: str = ""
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
    for key, why in _ignored(document, ""):
        findings.warn(key.lstrip("."), f"is ignored: {why}")
    return document


def _ignored(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for index, part in enumerate(value):
            yield from _ignored(part, f"{key}[{index}]")
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from _ignored(part, f"{key}.{name}")
    elif isinstance(value, Section) and not (isinstance(value, Link) and value.type != "veth"):
        fields = {name.replace("_", "-"): getattr(value, name) for name in type(value).model_fields}
        for name in value.model_extra or ():
            if not name.startswith("x-"):  # by custom, those only hold anchors
                similar = [f"did you mean {one}?" for one in difflib.get_close_matches(name, fields, 1, 0.8)]
                yield f"{key}.{name}", _WHY_IGNORED.get(name) or [*similar, "it is not supported"][0]
        yield from _ignored(fields, key)
