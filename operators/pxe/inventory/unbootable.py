"""Lists of interfaces and of DHCP leases have rows that are not a machine's boot interface."""

import re
from collections.abc import Collection, Sequence

from ..decisions.booting import host_name
from . import cells, headings
from .columns import ColumnMapping
from .table import Record

_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")
_PURPOSE = re.compile("type|role|label|description|port|network|vlan|purpose|function|usage")
_GONE = re.compile("decommission|retired|expired|released|declined")
_BMC = "bmc|ipmi|i?drac|ilom?|irmc|cimc|xcc|oob"
_BMC_IN_NAME = re.compile(rf"[-._]({_BMC})\b|^({_BMC})[-._]|^ilo(?=[a-z]{{2}}[a-z0-9]{{8}}\b)")
# A machine of its own may have such a name, so it counts only beside the machine that it is derived from.
_DERIVED_NAME = re.compile(rf"[-._]?({_BMC}|imm|mgmt|mgt)\b")


def among(records: Sequence[Record], mapping: ColumnMapping) -> tuple[dict[int, str], dict[int, str]]:
    """The reasons by line: for rows that may be skipped, and for those whose machine has no other row."""

    def owner(record: Record) -> tuple[str, str]:
        name = _DERIVED_NAME.sub("", _BMC_IN_NAME.sub("", _name(record, mapping)))
        return mapping.text(record, "cluster").lower(), host_name(name)

    names = {_name(one, mapping) for one in records}
    reasons = {one.line: why for one in records if (why := _why(one, mapping, names))}
    bootable = {owner(one) for one in records if one.line not in reasons}
    alone = {
        one.line: f"{reasons.pop(one.line)}, and no other line has that machine's boot interface"
        for one in records
        if one.line in reasons and owner(one) not in bootable
    }
    return reasons, alone


def _why(record: Record, mapping: ColumnMapping, names: Collection[str]) -> str:
    name = _name(record, mapping)
    stem = _DERIVED_NAME.sub("", name)
    is_derived = stem != name and (stem in names or host_name(stem) in names)
    if _BMC_IN_NAME.search(name) or is_derived:
        return "it has the name of a BMC"
    interface = record.at(mapping.interface.index) if mapping.interface else ""
    if headings.is_management(interface) or interface.lower() == "dedicated":
        return "it is a management interface"
    hints = {headings.key(column.heading): record.at(column.index).lower() for column in mapping.hints}
    for key, value in hints.items():
        if (key in ("managementonly", "mgmtonly") and value in _YES) or (
            _PURPOSE.fullmatch(key) and headings.is_bmc(value.replace(name, ""))
        ):
            return "it is a management interface"
        if (key == "enabled" and value in _NO) or (key == "disabled" and value in _YES):
            return "it is disabled"
        is_released_lease = key == "validlifetime" and value == "0"  # That is how Kea's file marks one.
        if is_released_lease or (key.endswith(("state", "status")) and _GONE.match(value)):
            return "it is no longer in use"
    return "the address is missing" if mapping.interface and not mapping.text(record, "address") else ""


def _name(record: Record, mapping: ColumnMapping) -> str:
    return cells.name(mapping.text(record, "name"))
