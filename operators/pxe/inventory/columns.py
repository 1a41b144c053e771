"""Which columns supply which field. A file that leaves doubt is refused, with the flag that settles it."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from wireloom import WireloomError

from ..decisions.booting import host_name
from ..decisions.inputs import Invalid
from . import cells, headings
from .headings import FIELDS, REQUIRED
from .table import Record, Table

_IGNORE = "ignore"
_INTERFACE_NAME = re.compile(r"(eth|en[ops]|bond|nic|vmnic)[0-9][a-z0-9.]*|enx[0-9a-f]{12}", re.IGNORECASE)
_NOT_IMPORTED = ("suspend", "kernelargs", "secretname")
_VAGUE_NAMES = {"name", "host", "node", "machine"}  # These may be an interface's, a hypervisor's or a number.
_INTERFACE_HEADINGS = ("interface", "interfacename", "nic", "nicname", "portname")


class Choice(NamedTuple):
    """One `--column`."""

    field: str
    heading: str

    @classmethod
    def parse(cls, text: str) -> Self:
        word, _, heading = (part.strip() for part in text.partition("="))
        known = headings.known(word)
        field = known.field if known else word.lower()
        if field not in (*FIELDS, _IGNORE) or not heading:
            raise ValueError(f"give FIELD=HEADING, where FIELD is {', '.join(FIELDS)} or {_IGNORE}")
        return cls(field, heading)

    def find(self, header: Sequence[str]) -> list[int]:
        """The indexes of the columns that it names, by heading or, failing that, by number."""
        wanted = headings.key(self.heading)
        return (
            [at for at, heading in enumerate(header) if heading == self.heading]
            or [at for at, heading in enumerate(header) if wanted and headings.key(heading) == wanted]
            or [at for at in range(len(header)) if str(at + 1) == self.heading]
        )


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    label: str  # What `--column` takes for it: the heading if that is unique, or else the number.
    values: list[str]

    def __str__(self) -> str:
        return repr(self.heading) if self.label == self.heading else f"column {self.label} {self.heading!r}"

    def flag(self, field: str) -> str:
        return f"--column {shlex.quote(f'{field}={self.label}')}"


@dataclass(frozen=True)
class ColumnMapping:
    fields: dict[str, list[Column]]  # Only the DNS servers may have several.
    unused: list[Column]
    interface: Column | None  # It names each row's interface, in a file that has a row for each.
    hints: list[Column]  # Unused columns that may show a row to be a BMC's, or disabled.

    def text(self, record: Record, field: str) -> str:
        values = (record.at(column.index) for column in self.fields.get(field, ()))
        return " ".join(one for one in values if field == "code" or not cells.is_null(one)).strip()

    def notes(self) -> list[str]:
        used = (f"{field}={one.label}" for field in FIELDS for one in self.fields.get(field, ()))
        unused = ", ".join(one.heading or str(one) for one in self.unused if one.heading or any(one.values))
        return [f"Columns: {', '.join(used)}", *([f"These columns are not used: {unused}"] if unused else [])]


def required_among(header: Sequence[str], choices: Sequence[Choice]) -> int:
    """How many of the required fields a line would supply, were it the header."""
    found = {known.field for known in map(headings.known, header) if known}
    return len((found | {one.field for one in choices if one.find(header)}) & set(REQUIRED))


def choose(
    table: Table, choices: Sequence[Choice], clusters: Collection[str], default_cluster: str
) -> ColumnMapping:
    columns = list(_columns(table))
    fields = _chosen(table, columns, choices)
    settled = set(fields)
    free = [one for one in columns if not any(one in taken for taken in fields.values())]
    interface = _interface_column(table.header, free)
    problems = []
    for field in (one for one in FIELDS if one not in settled):
        candidates = _candidates(field, [one for one in free if one is not interface])
        if field != "dns" and _disagree(field, candidates):
            flags = " or ".join(one.flag(field) for one in candidates)
            problems.append(f"{_listed(candidates)} could each be the {field}: give {flags}")
        if candidates:
            fields[field] = candidates if field == "dns" else candidates[:1]
    if missing := [field for field in REQUIRED if field not in fields]:
        flags = " ".join(f"--column {field}=HEADING" for field in missing)
        problems.append(
            f"none of {_listed(columns)} is surely the machine's {' or '.join(missing)}: give {flags}"
        )
    has_clusters = any(any(one.values) for one in fields.get("cluster", ()))
    elsewhere = set() if has_clusters else {one.lower() for one in clusters} - {default_cluster.lower()}
    for one in (one for one in free if one is not interface):
        if (field := _resembled(one, elsewhere)) and field not in settled:
            problems.append(f"{one} looks like the {field}: give {one.flag(field)} or {one.flag(_IGNORE)}")
        elif headings.key(one.heading) in _NOT_IMPORTED and any(one.values):
            problems.append(f"{one} cannot be imported: set it on each PXE, and give {one.flag(_IGNORE)}")
    if problems:
        raise WireloomError(f"nothing was applied: {'; '.join(problems)}")
    unused = [one for one in columns if not any(one in fields.get(field, ()) for field in FIELDS)]
    return ColumnMapping(fields, unused, interface, hints=[one for one in unused if one in free])


def _columns(table: Table) -> Iterator[Column]:
    """A row above the header may group the columns, with merged cells such as "BMC" over "MAC" and "IP"."""
    above, group = table.titles[-1] if table.titles else None, ""
    # A title such as "iDRAC addresses" is about every column, unless some columns say that they are a BMC's.
    if above and headings.mentions_bmc(above.at(0)):
        group = "" if any(map(headings.is_management, [*above.cells[1:], *table.header])) else above.at(0)
    for index, heading in enumerate(table.header):
        group = (above.at(index) if above and index else "") or group
        known = headings.known(heading)
        is_unique = heading.isprintable() and "\ufffd" not in heading and table.header.count(heading) == 1
        label = heading if heading and is_unique else str(index + 1)
        if headings.is_management(group) and known and known.field in ("mac", "address"):
            heading, label = f"{group} {heading}", str(index + 1)
        yield Column(index, heading, label, [record.at(index) for record in table.records])


def _chosen(table: Table, columns: Sequence[Column], choices: Sequence[Choice]) -> dict[str, list[Column]]:
    fields: dict[str, list[Column]] = {}
    for choice in choices:
        found = [columns[index] for index in choice.find(table.header)]
        if not found:
            raise WireloomError(f"--column names {choice.heading!r}, but the columns are {_listed(columns)}")
        fields.setdefault(choice.field, []).extend(found)
    for field, chosen in fields.items():
        if len(chosen) > 1 and field not in ("dns", _IGNORE):
            flags = " or ".join(one.flag(field) for one in chosen)
            raise WireloomError(f"only one of {_listed(chosen)} can be the {field}: give {flags}")
    return fields


def _interface_column(header: Sequence[str], columns: Sequence[Column]) -> Column | None:
    """In a list of interfaces, such as NetBox's, "Name" is the interface's and "Device" is the machine."""
    keys = set(map(headings.key, header))
    has_owner = keys & {"device", "devicename", "virtualmachine"}
    lists_interfaces = has_owner and keys & {"ipaddresses", "managementonly", "mgmtonly"}
    for one in columns:
        key, names = headings.key(one.heading), list(filter(None, one.values))
        has_interfaces = any(map(_INTERFACE_NAME.fullmatch, names))
        if (key == "name" and (lists_interfaces or has_interfaces)) or (key == "device" and has_interfaces):
            return one
    return next((one for one in columns if headings.key(one.heading) in _INTERFACE_HEADINGS), None)


def _candidates(field: str, columns: Sequence[Column]) -> list[Column]:
    """The columns with the field's best-ranked headings."""
    known = [
        (found.rank, one)
        for one in columns
        if (found := headings.known(one.heading)) and found.field == field
    ]
    lowest = min((rank for rank, _ in known), default=0)
    best = [one for rank, one in known if rank == lowest]
    if field == "name" and {headings.key(one.heading) for one in best} <= _VAGUE_NAMES:
        best += [one for rank, one in known if rank == 1]
    if field != "cluster":  # An empty "Cluster" beside a filled "Site" shows that the sites are no clusters.
        best = [one for one in best if any(one.values)] or best[:1]
    return sorted(best, key=lambda one: headings.position(one.heading)) if field == "dns" else best


def _disagree(field: str, columns: Sequence[Column]) -> bool:
    def plain(text: str) -> str:
        with suppress(Invalid):
            if field == "mac":
                return cells.mac(text)
            if field in ("address", "gateway"):
                return cells.address(field, text)
        return text if field == "code" else cells.name(text)

    def differ(values: tuple[str, ...]) -> bool:
        forms = set(map(plain, values))
        if field == "name":  # m1 and m1.example.com are one machine.
            forms -= {host_name(one) for one in forms if "." in one}
        return len(forms) > 1

    return any(map(differ, zip(*(one.values for one in columns), strict=True)))


def _resembled(column: Column, other_clusters: set[str]) -> str:
    """The field that a column with an unknown heading may be meant for, by that heading and by its cells."""
    heading, values = column.heading, list(filter(None, column.values))
    if not values or headings.known(heading):
        return ""
    field, is_unrelated = headings.resembled(heading), headings.is_unrelated(heading)
    addresses = [one for one in values if cells.holds_addresses(one)]
    if field in ("cluster", "code") and not is_unrelated and not addresses:
        return field
    if other_clusters & {one.lower() for one in values}:
        return "cluster"
    if headings.is_management(heading):
        return ""
    if field in ("gateway", "dns") and any(re.search(r"[0-9]\.[0-9]+\.", one) for one in values):
        return field
    if is_unrelated:
        return ""
    if addresses and (field == "address" or addresses == values):
        return "address"
    macs = [one for one in values if cells.is_mac(one)]
    # Twelve bare digits could as well be a serial number.
    return "mac" if macs and (field == "mac" or (macs == values and not macs[0].isalnum())) else ""


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(str(one) for one in columns if one.heading or any(one.values))
