"""Types that a model's field may have, each with values to try."""

import dataclasses
import enum
import ipaddress as ip
import pickle
import re
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from uuid import UUID

import orjson
import pydantic
from hypothesis import strategies as st
from pydantic import Field, PlainSerializer, computed_field, create_model, field_serializer
from typing_extensions import TypedDict

from wireloom import Metadata, Model, Resource, to_yaml
from wireloom.manifests.crds import crd_of
from wireloom.model.typed.models import to_json


class Colour(enum.StrEnum):
    RED = "red"
    YES = "y"
    OCTAL = "08"


class Level(enum.Enum):
    LOW = 1
    HIGH = 10


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


class Part(Model):
    size: int = 1
    zones: set[str] = Field(default_factory=set)


class Doubled(Model):
    size: int

    @computed_field
    @property
    def twice_the_size(self) -> int:
        return 2 * self.size

    def __eq__(self, other):
        return self.size == other.size


class Stamp(Model):
    at: datetime | None = None

    @field_serializer("at")
    def _as_seconds(self, at) -> int | None:
        return at and int(at.timestamp())


class Counts(Model):
    __pydantic_extra__: dict[str, int]
    total: int = 0


class Entry(TypedDict):
    all_zones: set[str]


@dataclasses.dataclass
class Record:
    all_zones: set[str]


def one_of(*values):
    return st.sampled_from(values)


def limited(annotation, **limits):
    return Annotated[annotation, Field(**limits)]


def matching(pattern, *samples):
    """The model itself picks from these texts."""
    near = st.text("ab1_-. \né٣\u2003", max_size=3)
    return limited(str, pattern=pattern), one_of(*samples) | near


TEXTS = st.text(max_size=4) | one_of("y", "08", "<<", "a\0b", "😀")
WORDS = st.sets(st.text("abcdef", min_size=1, max_size=2), min_size=3, max_size=6)
INTEGERS = st.integers(-5, 50) | one_of(2**53 + 1, 2**63 - 1, -(2**63), 2**63, -(2**63) - 1, 10**30)
FLOATS = st.floats() | one_of(0.0, 1.0, -1.0, 0.3, 1e19, 1e21, float("inf"), float("nan"))
TENTHS = st.integers(-30, 30).map(lambda number: number / 10)
ZONES = one_of(UTC, timezone(timedelta(hours=-9, minutes=-30)), timezone(timedelta(hours=14)))
TIMES = st.datetimes(timezones=st.none() | ZONES | st.just(timezone(timedelta(minutes=53, seconds=28))))
JSON = st.recursive(
    st.none() | st.booleans() | INTEGERS | TENTHS | TEXTS | st.just(float("nan")),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)
URLS = one_of("https://a.test", "https://a.test/100%", "http://é.test/é?a=%#%", "http://a{b}/", "mailto:a@b")
V4, V6 = st.ip_addresses(v=4), st.ip_addresses(v=6) | one_of("fe80::1%eth0", "::ffff:1.2.3.4")
BYTES = st.binary(max_size=4) | one_of("東東".encode(), b"")
PARTS = st.fixed_dictionaries({}, optional={"size": st.integers(0, 3), "zones": WORDS})
COLOURS = st.sampled_from(Colour)
UNSET = ...

# The field's type, its values, and its default if it has one.
CASES = {
    "str": (str, TEXTS),
    "str length": (limited(str, min_length=1, max_length=2), TEXTS),
    "bool": (bool, st.booleans()),
    "int": (int, INTEGERS),
    "int range": (limited(int, gt=0, lt=48, multiple_of=2), INTEGERS),
    "int64": (limited(int, ge=-(2**63), le=2**63 - 1), INTEGERS),
    "uint64": (limited(int, ge=0, lt=2**64), INTEGERS),
    "int limit beyond floats": (limited(int, le=2**53 + 1), INTEGERS),
    "float": (float, FLOATS),
    "float within fractions": (limited(float, gt=-1.5, lt=0.5), TENTHS | one_of(-1.0, 0.0)),
    "float from a fraction": (limited(float, ge=0.5, le=2.5), TENTHS),
    "float up to infinity": (limited(float, gt=-1e30, lt=float("inf")), FLOATS),
    "float in tenths": (limited(float, multiple_of=0.1), TENTHS | one_of(1.0, 0.1 + 0.2)),
    "float in twos": (limited(float, multiple_of=2), one_of(2.0, -4.0, 0.0, 1e18)),
    "literal": (Literal["on", "1e3", "n"], one_of("on", "1e3", "n")),
    "literal bool": (Literal[True], st.just(True)),
    "literal with None": (Literal["a", None], one_of("a", None)),
    "literal or None": (Literal["a", "b"] | None, one_of("a", None)),
    "one literal or None": (Literal["a"] | None, one_of("a", None), "a"),
    "enum": (Colour, COLOURS, Colour.YES),
    "enum or None": (Colour | None, COLOURS | st.none(), Colour.RED),
    "enums or None": (list[Level | None], st.lists(st.sampled_from(Level) | st.none(), max_size=3)),
    "flags": (Access, one_of(Access.READ, Access.READ | Access.WRITE, Access(0))),
    "datetime": (datetime, TIMES),
    "datetimes": (dict[str, list[datetime]], TIMES.map(lambda when: {"a": [when]})),
    "aware datetime": (pydantic.AwareDatetime, TIMES),
    "naive datetime": (pydantic.NaiveDatetime, TIMES),
    "date": (date, st.dates()),
    "date from": (limited(date, ge=date(1970, 1, 1)), st.dates()),
    "time": (time, st.times(timezones=st.none() | ZONES)),
    "timedelta": (timedelta, st.timedeltas(timedelta(-9999), timedelta(9999)), timedelta(seconds=90)),
    "uuid": (UUID, st.uuids(allow_nil=True)),
    "uuid4": (pydantic.UUID4, st.uuids(version=4)),
    "ipv4": (ip.IPv4Address, V4),
    "ipv6": (ip.IPv6Address, V6),
    "any ip": (pydantic.IPvAnyAddress, V4 | V6),
    "ipv4 network": (ip.IPv4Network, one_of("10.0.0.0/8", "0.0.0.0/0", "10.0.0.1", "10.0.0.0/255.0.0.0")),
    "any network": (pydantic.IPvAnyNetwork, one_of("10.0.0.0/8", "::/0", "fe80::%eth0/64", "::ffff:0:0/96")),
    "interface": (pydantic.IPvAnyInterface, one_of("10.0.0.1/8", "fe80::1/64")),
    "url": (pydantic.AnyUrl, URLS),
    "http url": (pydantic.HttpUrl, URLS),
    "url or None": (pydantic.HttpUrl | None, URLS | st.none(), pydantic.HttpUrl("https://a.test/")),
    "path": (PurePosixPath, one_of("/a/b", ".", "a b")),
    "regex": (re.Pattern[str], one_of("a+", "(?=a)")),
    "byte size": (pydantic.ByteSize, one_of("1GiB", 5)),
    "bytes": (bytes, BYTES),
    "bytes length": (limited(bytes, min_length=4, max_length=6), BYTES),
    "base64": (limited(pydantic.Base64Bytes, max_length=3), one_of(b"", b"/w==", b"YWJj")),
    "required or None": (int | None, st.none() | st.integers(0, 3)),
    "None by default": (int | None, st.none() | st.integers(0, 3), None),
    "None over a default": (int | None, st.none() | st.integers(0, 3), 7),
    "None over a factory": (list[int] | None, one_of(None, [], [1]), Field(default_factory=lambda: [7])),
    "part or None": (Part | None, PARTS | st.none(), Part(zones={"a", "b", "c", "d"})),
    "int or str": (int | str, INTEGERS | TEXTS),
    "int or str or None": (int | str | None, one_of(1, "1", None), "50%"),
    "limited int or str": (limited(int, ge=1) | limited(str, pattern="%$"), one_of(1, "5%")),
    "int or word": (int | Literal["auto"], one_of(1, "auto")),
    "int or words": (int | Literal["a.b", "c"] | None, one_of(1, "a.b", "c", None)),
    "int or enum": (int | Colour, one_of(Colour.RED, Colour.YES, 1)),
    "int or date": (int | date, one_of(1, date(2020, 1, 2))),
    "int or ipv6": (int | ip.IPv6Address, V6 | st.just(1)),
    "int or float": (limited(int, ge=0) | limited(float, le=0), one_of(5, -0.5)),
    "list": (limited(list[str], min_length=1, max_length=2), st.lists(TEXTS, max_size=3)),
    "list with None": (list[str | None], st.lists(TEXTS | st.none(), max_size=3)),
    "list from a set": (list[str], WORDS),
    "lists from sets": (dict[str, tuple[str, ...]], WORDS.map(lambda words: {"a": words})),
    "sequence": (Sequence[int], st.lists(INTEGERS, max_size=2)),
    "deque": (deque[set[str]], st.lists(WORDS, max_size=2)),
    "tuple": (tuple[int, ...], st.lists(INTEGERS, max_size=2), (1, 2)),
    "set": (set[str], WORDS, {"a", "b", "c", "d"}),
    "set with an example": (set[str], WORDS, Field(examples=[{"a", "b", "c", "d"}])),
    "frozenset": (frozenset[int], st.frozensets(INTEGERS, max_size=3)),
    "set of enums": (set[Colour], st.sets(COLOURS), set(Colour)),
    "set of dates": (set[date], st.sets(st.dates(), max_size=4)),
    "set with None": (set[str | None], WORDS.map(lambda words: {*words, None})),
    "sets in a map": (dict[str, list[set[str]]], WORDS.map(lambda words: {"a": [words]})),
    "map": (Mapping[str, float], st.dictionaries(TEXTS, FLOATS, max_size=2)),
    "map with None": (dict[str, int | None], st.dictionaries(TEXTS, st.none() | st.just(1), max_size=2)),
    "map by enum": (dict[Colour, set[str]], st.dictionaries(COLOURS, WORDS)),
    "map of parts": (dict[str, Part], st.dictionaries(TEXTS, PARTS, max_size=2), {"a": Part(size=2)}),
    "any": (Any, JSON),
    "any over a default": (Any, JSON, 5),
    "any by default None": (Any, JSON, None),
    "any list": (list[Any], st.lists(JSON, max_size=2) | st.just([None])),
    "any map": (dict[str, Any], st.dictionaries(TEXTS, JSON, max_size=2)),
    "metadata": (Metadata, st.fixed_dictionaries({"labels": st.dictionaries(TEXTS, TEXTS, max_size=2)})),
    "typed dict": (Entry, st.fixed_dictionaries({"all_zones": WORDS})),
    "dataclass": (Record, st.builds(Record, WORDS)),
    "typed extras": (Counts, st.just({"total": 1, "more": 2})),
    "computed": (Doubled, st.just({"size": 2})),
    "alias": (int, st.just(1), Field(2, alias="a.b/c-d")),
    "written as a number": (
        Annotated[timedelta, PlainSerializer(lambda span: span.seconds, return_type=int)],
        st.just(timedelta(seconds=5)),
        timedelta(seconds=9),
    ),
    "written by a method": (Stamp, st.just({"at": datetime(2020, 1, 2, tzinfo=UTC)})),
    "written as text": (Annotated[int, PlainSerializer(str, return_type=str)], st.just(10**30)),
    "default in another form": (timedelta, st.just(timedelta(1)), Field(30, validate_default=True)),
    "default in base64": (pydantic.Base64Bytes, st.just(b"YQ=="), b"\xff"),
    "default below its limit": (limited(str, min_length=1), TEXTS, ""),
    "default of infinity": (float, TENTHS, float("inf")),
    "default with no zone": (datetime, TIMES, datetime(2020, 1, 2)),
    "default beyond 64 bits": (int, INTEGERS, 2**64),
    "pattern": matching(r"^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$", "a-1"),
    "pattern of words": matching(r"^\w+$", "é", "東1"),
    "pattern of digits": matching(r"^\d+\s?$", "٣", "1\u2003"),
    "pattern of classes": matching(r"^[\w.-]+[^\s\d]$", "é.a"),
    "pattern of letters": matching(r"^[^\W\d]+$", "é"),
    "pattern with code points": matching(r"^(?<all>[\u00e0-\u00ff]\x61?\p{L}?)$", "é", "éa"),
    "pattern with brackets": matching(r"^[]a][[:alpha:]\]]$", "]a", "a]"),
    "pattern with flags": matching(re.compile("^a.b$", re.IGNORECASE | re.DOTALL), "A\nB", "a-b\n"),
    "pattern of Python's": matching(re.compile(r"\Aa{,2}[.[]?\Z"), "aa", "a["),
}


def _model(annotation, _, default=UNSET):
    return create_model("Case", __base__=Model, it=(annotation, default))


MODELS = {name: _model(*case) for name, case in CASES.items()}


def resource_of(names):
    """Its spec has a map of examples for each of those cases."""
    fields = {
        f"case{n}": (dict[str, MODELS[name]], Field(default_factory=dict, alias=name))
        for n, name in enumerate(names)
    }
    part = create_model("Spec", __base__=Model, **fields)

    class Sample(Resource, api_version="types.wireloom.test/v1"):
        spec: part

    return Sample


def sent(examples):
    """The JSON of each case's examples, and the printed CRD."""
    models = [MODELS[name](**fields) for name in examples for fields in examples[name]]
    lines = [
        orjson.dumps(to_json(one, keep_nulls=nulls)).decode() for one in models for nulls in (True, False)
    ]
    return "\n".join([*lines, to_yaml(crd_of(resource_of(CASES)))])


def main():
    """Print what `sent` makes of the pickled examples on the standard input."""
    sys.stdout.buffer.write(sent(pickle.load(sys.stdin.buffer)).encode())
