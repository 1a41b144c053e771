"""From records to machines. Each record becomes a machine, a refusal, or a note that it was skipped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wireloom import WireloomError

from ....kit.manifests import Manifest, given, manifest
from ...decisions.inputs import Invalid, Machine
from ...resources import CODE_KEY, GROUP, IENodeSpec
from . import cells, headings
from .columns import Mapping
from .headings import REQUIRED
from .table import Record, Table

_PROBLEMS_SHOWN = 20
_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_BMC_IN_NAME = re.compile(r"[-._](bmc|ipmi|i?drac|ilo)\b|^(bmc|ipmi|i?drac|ilo)[-._]")


@dataclass(frozen=True)
class Row:
    line: int
    cluster: str
    machine: Machine
    code: str = field(repr=False)
    names_cluster: bool = True

    def objects(self, namespace: str) -> list[Manifest]:
        """The PXE is last, since it starts the work."""
        machine = self.machine
        spec = {"macAddress": machine.mac, "ipAddress": str(machine.address)}
        spec |= given(
            gateway=machine.gateway and str(machine.gateway), dnsServers=list(map(str, machine.dns_servers))
        )
        secrets = [manifest("v1", "Secret", machine.name, namespace, stringData={CODE_KEY: self.code})]
        return [
            *(secrets if self.code else ()),
            manifest(f"{GROUP}/v1", "IENode", machine.name, spec=spec),
            manifest(f"{GROUP}/v1", "PXE", machine.name),
        ]


def read(
    table: Table, mapping: Mapping, default_cluster: str, *, fill_blank_clusters: bool
) -> tuple[list[Row], list[str]]:
    """The machines, and a note for each line that was skipped."""
    reader = _Reader(table, mapping, default_cluster, fill_blank_clusters)
    rows, seen = [], dict[tuple[str, ...], int]()
    problems = dict(reader.doubtful_comments())
    skipped = {one.line: "it is above the header" for one in table.titles}
    skipped |= {one.line: "it is a comment" for one in table.comments}
    unbootable = {one.line: why for one in table.records if (why := reader.why_unbootable(one))}
    bootable = {reader.owner(one) for one in table.records if one.line not in unbootable}
    for record in table.records:
        if reason := unbootable.get(record.line):
            if reader.owner(record) in bootable:
                skipped[record.line] = reason
            else:
                problems[record.line] = f"{reason}, and no other line has that machine's boot interface"
            continue
        try:
            rows.append(row := reader.row(record))
            for what in REQUIRED:
                value = str(getattr(row.machine, what))
                if (first := seen.setdefault((row.cluster.lower(), what, value), row.line)) != row.line:
                    raise Invalid(f"line {first} has the {what} {value} too")
        except Invalid as error:
            problems[record.line] = str(error)
    refuse([f"line {line}: {problem}" for line, problem in sorted(problems.items())])
    refuse([] if rows else ["there is no machine under the header"])
    return rows, [f"Line {line} is skipped: {reason}" for line, reason in sorted(skipped.items())]


def refuse(problems: Sequence[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        raise WireloomError(f"nothing was applied: {'; '.join([*problems[:_PROBLEMS_SHOWN], *more])}")


class _Reader:
    def __init__(
        self, table: Table, mapping: Mapping, default_cluster: str, fill_blank_clusters: bool
    ) -> None:
        self._table = table
        self._mapping = mapping
        self._default_cluster = default_cluster
        self._needs_cluster = not fill_blank_clusters and any(
            self._text(one, "cluster") for one in table.records
        )
        self._codes = list(filter(None, (self._text(one, "code") for one in table.records)))

    def row(self, record: Record) -> Row:
        if any(record.cells[len(self._table.header) :]):
            raise Invalid("it has more cells than the header: put quotes around a list of DNS servers")
        text = {one: self._text(record, one) for one in headings.FIELDS}
        for required in REQUIRED:
            if not text[required]:
                raise Invalid(f"the {required} is missing")
        if self._needs_cluster and not text["cluster"]:
            raise Invalid(
                "the cluster is missing, though other lines have one: fill it in, or give --cluster"
            )
        spec = IENodeSpec(
            mac_address=cells.mac(text["mac"]),
            ip_address=cells.address("address", text["address"]),
            gateway=cells.address("gateway", text["gateway"]),
            dns_servers=list(dict.fromkeys(cells.items(text["dns"]))),
        )
        code = text["code"] and cells.code(
            text["code"],
            is_marked_as_text=self._mapping.fields["code"][0].index in record.marked_as_text,
            all_codes=self._codes,
        )
        machine = Machine.parse(cells.name(text["name"]), spec)
        return Row(
            record.line, text["cluster"] or self._default_cluster, machine, code, bool(text["cluster"])
        )

    def why_unbootable(self, record: Record) -> str:
        """Lists of interfaces and of DHCP leases have rows that are not a machine's boot interface."""
        interface = self._mapping.interface
        if _BMC_IN_NAME.search(self._text(record, "name").lower()):
            return "it has the name of a BMC"
        if interface and headings.is_management(record.at(interface.index)):
            return "it is a management interface"
        for column in self._mapping.hints:
            key, value = headings.key(column.heading), record.at(column.index).lower()
            if (key in ("managementonly", "mgmtonly") and value in _YES) or (
                key in ("type", "role", "label", "description", "port") and headings.is_bmc(value)
            ):
                return "it is a management interface"
            if (key == "enabled" and value in _NO) or (key == "disabled" and value in _YES):
                return "it is disabled"
        return "the address is missing" if interface and not self._text(record, "address") else ""

    def owner(self, record: Record) -> tuple[str, str]:
        """The cluster and the name of the machine that the row's interface or BMC belongs to."""
        name = cells.name(self._text(record, "name"))
        return self._text(record, "cluster").lower(), _BMC_IN_NAME.sub("", name)

    def doubtful_comments(self) -> Iterator[tuple[int, str]]:
        """A first column that we do not read, such as a rack's number, may begin with "#" in a real row."""
        if any(column.index == 0 for column in self._mapping.unused):
            for comment in self._table.comments:
                if cells.is_mac(self._text(comment, "mac")):
                    yield comment.line, "it may be a comment or a machine: delete the line, or its '#'"

    def _text(self, record: Record, field: str) -> str:
        return " ".join(record.at(column.index) for column in self._mapping.fields.get(field, ())).strip()
