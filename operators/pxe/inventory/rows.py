"""From records to machines. Each record becomes a machine, a refusal, or a note that it was skipped."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from wireloom import WireloomError

from ...kit.manifests import Manifest, given, manifest
from ..decisions.inputs import Invalid, Machine
from ..resources import CODE_KEY, GROUP, IENodeSpec
from . import cells, headings, unbootable
from .columns import ColumnMapping
from .headings import REQUIRED
from .shifts import Shifts
from .table import Record, Table

_PROBLEMS_SHOWN = 20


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
    table: Table,
    mapping: ColumnMapping,
    default_cluster: str,
    clusters: Collection[str],
    *,
    fill_blank_clusters: bool,
) -> tuple[list[Row], list[str]]:
    """The machines, and a note for each line that was skipped."""
    reader = _Reader(table, mapping, default_cluster, fill_blank_clusters)
    shifts = Shifts(table, mapping, [default_cluster, *clusters])
    rows, seen = [], dict[tuple[str, ...], Row]()
    skipped, problems = unbootable.among(table.records, mapping)
    records = [one for one in table.records if one.line not in skipped and one.line not in problems]
    problems |= dict([*reader.doubtful_comments(), *reader.unread_settings()])
    skipped |= {one.line: "it is above the header" for one in table.titles}
    skipped |= {one.line: "it is a comment" for one in table.comments}
    for record in records:
        try:
            shifts.check(record)
            row = reader.row(record)
            for what in REQUIRED:
                value = str(getattr(row.machine, what))
                first = seen.setdefault((row.cluster.lower(), what, value), row)
                if replace(first, line=row.line) != row:
                    raise Invalid(f"line {first.line} has the {what} {value} too")
        except Invalid as error:
            problems[record.line] = shifts.without_codes(record, str(error))
            continue
        if first is row:
            rows.append(row)
        else:  # A DHCP server adds a line each time that a lease is renewed.
            skipped[row.line] = f"it repeats line {first.line}"
    refuse([f"line {line}: {problem}" for line, problem in sorted(problems.items())])
    refuse([] if rows else ["there is no machine under the header"])
    return rows, [f"Line {line} is skipped: {reason}" for line, reason in sorted(skipped.items())]


def refuse(problems: Sequence[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        raise WireloomError(f"nothing was applied: {'; '.join([*problems[:_PROBLEMS_SHOWN], *more])}")


class _Reader:
    """Makes a Row of each record, and finds comments and titles that may have been meant as data."""

    def __init__(
        self, table: Table, mapping: ColumnMapping, default_cluster: str, fill_blank_clusters: bool
    ) -> None:
        self._table = table
        self._mapping = mapping
        self._default_cluster = default_cluster
        self._fills_clusters = fill_blank_clusters
        self._names_clusters = any(mapping.text(one, "cluster") for one in table.records)
        self._codes = list(filter(None, (self._mapping.text(one, "code") for one in table.records)))

    def row(self, record: Record) -> Row:
        text = {one: self._mapping.text(record, one) for one in headings.FIELDS}
        for required in REQUIRED:
            if not text[required]:
                raise Invalid(f"the {required} is missing")
        if self._names_clusters and not (text["cluster"] or self._fills_clusters):
            raise Invalid(
                "the cluster is missing, though other lines have one: fill it in, or give --cluster"
            )
        if not text["cluster"].isprintable():
            raise Invalid("the cluster has a tab or another control character in it")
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

    def doubtful_comments(self) -> Iterator[tuple[int, str]]:
        """A first column that we do not read, such as a rack's number, may begin with "#" in a real row."""
        if any(column.index == 0 for column in self._mapping.unused):
            for comment in self._table.comments:
                if cells.is_mac(self._mapping.text(comment, "mac")):
                    yield comment.line, "it may be a comment or a machine: delete the line, or its '#'"

    def unread_settings(self) -> Iterator[tuple[int, str]]:
        """A line such as "Cluster: edge1" above the header is meant for every machine."""
        settled = {*REQUIRED, *self._mapping.fields, *(["cluster"] if self._fills_clusters else [])}
        for title in self._table.titles:
            label, value = re.split("[:=]", ":".join(filter(None, title.cells)) + ":", maxsplit=1)
            if value.strip(":= ") and (known := headings.known(label)) and known.field not in settled:
                yield title.line, f"it seems to set the {known.field}: make that a column, or delete the line"
