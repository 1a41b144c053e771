"""From records to machines. Each record becomes a machine, a refusal, or a note that it was skipped."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from wireloom import WireloomError

from ...kit.manifests import Manifest, given, manifest
from ..decisions.inputs import Invalid, Machine
from ..resources import CODE_KEY, GROUP, IENodeSpec
from . import cells, columns, headings, table, unbootable
from .columns import Choice, ColumnMapping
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
    names_cluster: bool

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
    content: bytes,
    default_cluster: str,
    *,
    choices: Sequence[Choice] = (),
    fill_blank_clusters: bool = False,
    clusters: Collection[str] = (),
) -> tuple[list[Row], list[str]]:
    """The rows, and notes on how the file was read. Raises unless every row is good.

    `default_cluster` is for a file that names no cluster and, with `fill_blank_clusters`, for any row that
    names none. `clusters` are the fleet's, by whose names a column of clusters is known under any heading.
    """
    sheet = table.read(content, lambda header: columns.required_among(header, choices))
    mapping = columns.choose(sheet, choices, clusters, default_cluster)
    shifts = Shifts(sheet, mapping, [default_cluster, *clusters])
    needs_cluster = not fill_blank_clusters and any(mapping.text(one, "cluster") for one in sheet.records)
    codes = list(filter(None, (mapping.text(one, "code") for one in sheet.records)))
    rows, seen = [], dict[tuple[str, ...], Row]()
    skipped, problems = unbootable.among(sheet.records, mapping)
    records = [one for one in sheet.records if one.line not in skipped and one.line not in problems]
    problems |= dict(_misplaced_data(sheet, mapping, fill_blank_clusters))
    skipped |= {one.line: "it is above the header" for one in sheet.titles}
    skipped |= {one.line: "it is a comment" for one in sheet.comments}
    for record in records:
        try:
            shifts.check(record)
            row = _row(record, mapping, default_cluster, codes, needs_cluster=needs_cluster)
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
    notes = (f"Line {line} is skipped: {reason}" for line, reason in sorted(skipped.items()))
    return rows, [*mapping.notes(), *notes]


def refuse(problems: Sequence[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        raise WireloomError(f"nothing was applied: {'; '.join([*problems[:_PROBLEMS_SHOWN], *more])}")


def _row(
    record: Record, mapping: ColumnMapping, default_cluster: str, codes: Sequence[str], *, needs_cluster: bool
) -> Row:
    text = {one: mapping.text(record, one) for one in headings.FIELDS}
    for required in REQUIRED:
        if not text[required]:
            raise Invalid(f"the {required} is missing")
    if needs_cluster and not text["cluster"]:
        raise Invalid("the cluster is missing, though other lines have one: fill it in, or give --cluster")
    if not text["cluster"].isprintable():
        raise Invalid("the cluster has a tab or another control character in it")
    spec = IENodeSpec(
        mac_address=cells.mac(text["mac"]),
        ip_address=cells.address("address", text["address"]),
        gateway=cells.address("gateway", text["gateway"]),
        dns_servers=list(dict.fromkeys(cells.items(text["dns"]))),
    )
    if code := text["code"]:
        is_marked = mapping.fields["code"][0].index in record.marked_as_text
        code = cells.code(code, is_marked_as_text=is_marked, all_codes=codes)
    machine = Machine.parse(cells.name(text["name"]), spec)
    return Row(record.line, text["cluster"] or default_cluster, machine, code, bool(text["cluster"]))


def _misplaced_data(sheet: Table, mapping: ColumnMapping, fills_clusters: bool) -> Iterator[tuple[int, str]]:
    """The line and the problem of each comment or title that may have been meant as data."""
    # A first column that we do not read, such as a rack's number, may begin with "#" in a real row.
    if any(column.index == 0 for column in mapping.unused):
        for comment in sheet.comments:
            if cells.is_mac(mapping.text(comment, "mac")):
                yield comment.line, "it may be a comment or a machine: delete the line, or its '#'"
    # A line such as "Cluster: edge1" above the header is meant for every machine.
    settled = {*REQUIRED, *mapping.fields, *(["cluster"] if fills_clusters else [])}
    for title in sheet.titles:
        label, value = re.split("[:=]", ":".join(filter(None, title.cells)) + ":", maxsplit=1)
        if value.strip(":= ") and (known := headings.known(label)) and known.field not in settled:
            yield title.line, f"it seems to set the {known.field}: make that a column, or delete the line"
