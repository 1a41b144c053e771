"""Reading a list of machines from a CSV file, as spreadsheets save one."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wireloom import WireloomError

from ...kit.manifests import Manifest, given, manifest
from ..decisions import inputs
from ..decisions.inputs import Invalid, Machine
from ..resources import CODE_KEY, GROUP, IENodeSpec

_HEADINGS = {
    "name": ("name", "hostname", "host", "machine", "machinename", "node"),
    "mac": ("mac", "macaddress"),
    "address": ("address", "ip", "ipaddress", "ipv4", "ipv4address"),
    "cluster": ("cluster", "site"),
    "gateway": ("gateway", "router", "defaultgateway"),
    "dns": ("dns", "dnsserver", "dnsservers"),
    "code": ("activationcode",),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_REQUIRED = ("name", "mac", "address")
_MAC = re.compile(
    r"[0-9a-f]{2}([:. -][0-9a-f]{2}){5}|[0-9a-f]{4}([.-][0-9a-f]{4}){2}|[0-9a-f]{6}-?[0-9a-f]{6}"
)
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Row:
    line: int
    cluster: str
    machine: Machine
    code: str = field(repr=False)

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


def read(content: bytes, default_cluster: str) -> tuple[list[Row], list[str]]:
    """The rows, and the headings of the columns that mean nothing here. Raises unless every row is good."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    header, records = _table(content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace"))
    columns = list(map(_column, header))
    if repeated := [one for one in _HEADINGS if columns.count(one) > 1]:
        raise WireloomError(f"two columns are headed as the {repeated[0]}: remove or rename one")
    rows, problems, seen = [], [], dict[tuple[str, ...], int]()
    for line, cells in records:
        if not any(cells) or list(map(_column, cells[: len(header)])) == columns:
            continue
        try:
            if any(cells[len(header) :]):
                raise Invalid("it has more cells than the header: put quotes around a list of DNS servers")
            rows.append(row := _row(line, dict(zip(columns, cells, strict=False)), default_cluster))
            for what in ("name", "mac", "address"):
                value = str(getattr(row.machine, what))
                if (first := seen.setdefault((row.cluster.lower(), what, value), line)) != line:
                    raise Invalid(f"line {first} has the {what} {value} too")
        except Invalid as error:
            problems.append(f"line {line}: {error}")
    refuse(problems or ([] if rows else ["there is no machine under the header"]))
    return rows, [heading for heading, column in zip(header, columns, strict=True) if heading and not column]


def refuse(problems: Sequence[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        raise WireloomError(f"nothing was applied: {'; '.join([*problems[:_PROBLEMS_SHOWN], *more])}")


def _table(text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header, and each record after it. Whatever stands above it is a title."""
    for delimiter in ",;\t|":
        records = _records(text, delimiter)
        for _, cells in records:
            if set(_REQUIRED) <= set(map(_column, cells)):
                return cells, records
    raise WireloomError("no line is a header: it needs the columns name, mac and address")


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise WireloomError(f"line {line} cannot be read as CSV: {error}") from None


def _column(heading: str) -> str:
    return _COLUMNS.get(re.sub("[^a-z0-9]", "", heading.lower()), "")


def _row(line: int, cells: dict[str, str], default_cluster: str) -> Row:
    for column in _REQUIRED:
        if not cells.get(column):
            raise Invalid(f"the {column} is missing")
    if not _MAC.fullmatch(mac := cells["mac"].lower()):
        raise Invalid(f"the MAC {cells['mac']!r} does not have six octets")
    spec = IENodeSpec(
        mac_address=":".join(re.findall("[0-9a-f]{2}", mac)),
        ip_address=cells["address"],
        gateway=cells.get("gateway"),
        dns_servers=re.findall(r"[^\s,;]+", cells.get("dns", "")),
    )
    code = inputs.activation_code(cells["code"].encode()) if cells.get("code") else ""
    return Row(
        line, cells.get("cluster") or default_cluster, Machine.parse(cells["name"].lower(), spec), code
    )
