"""From a cell's text to a value. What a spreadsheet may have damaged beyond repair is refused."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface

from ..decisions import inputs
from ..decisions.inputs import Invalid

_OCTETS = re.compile(r"[0-9a-f]{1,2}(:[0-9a-f]{1,2}){5}|[0-9a-f]{2}([:. -][0-9a-f]{2}){5}")
_GROUPS = re.compile(r"[0-9a-f]{4}([.:-][0-9a-f]{4}){2}|[0-9a-f]{6}[:-]?[0-9a-f]{6}")
_IPV4 = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){3}(/[0-9.]+)?")
_SCIENTIFIC = re.compile(r"[0-9]+([.,][0-9]+E[+-]?|E[+-])[0-9]{1,3}", re.IGNORECASE)
_DECIMAL = re.compile(r"[0-9]+\.0+")
_ROUNDED = re.compile(r"[1-9][0-9]{14}0+")  # A spreadsheet keeps 15 digits of a number.
_FORMATTED = re.compile(  # a date, or a number whose thousands are marked
    r"[0-9]{1,2}-[A-Z][a-z]{2}(-[0-9]{2,4})?|[A-Z][a-z]{2}-[0-9]{2}|[0-9]{1,2}([./])[0-9]{1,2}\2[0-9]{2,4}"
    r"|[0-9]{1,3}(\.[0-9]{3})+"
)
_NULL = re.compile("[-\u2010-\u2015]+|n/a|null|noobject", re.IGNORECASE)  # NoObject is Nautobot's.
_PLACEHOLDER = re.compile("na|none|nan|tbd|todo|pending|redacted|true|false|x+", re.IGNORECASE)
_AS_TEXT = "format the column as text, and enter it again"


def is_null(text: str) -> bool:
    return bool(_NULL.fullmatch(text))


def is_mac(text: str) -> bool:
    return bool(_OCTETS.fullmatch(text.lower()) or _GROUPS.fullmatch(text.lower()))


def mac(text: str) -> str:
    if not is_mac(text):
        is_number = text.isdigit() or _SCIENTIFIC.fullmatch(text)
        cause = f", as a spreadsheet has made a number of it: {_AS_TEXT}" if is_number else ""
        raise Invalid(f"the MAC {text!r} does not have six octets{cause}")
    octets = re.split("[:. -]", text) if _OCTETS.fullmatch(text.lower()) else re.findall(r"\w\w", text)
    return ":".join(octet.zfill(2) for octet in octets).lower()


def name(text: str) -> str:
    """DHCP servers end a qualified name with a dot."""
    return text.lower().removesuffix(".")


def items(text: str) -> list[str]:
    """Cobbler and other tools write a list as ['a', 'b']."""
    return re.findall(r"""[^\s,;|\[\]'"]+""", text)


def holds_addresses(text: str) -> bool:
    """Whether it is a list of IPv4 addresses, and not of netmasks."""
    found = _without_ipv6(text)
    return bool(found) and all(_IPV4.fullmatch(one) and not one.startswith("255.") for one in found)


def address(field: str, text: str) -> str:
    """The one IPv4 address, without its prefix length. Other text is left for `Machine.parse` to refuse."""
    found = _without_ipv6(text)
    if len(found) > 1 and holds_addresses(text):
        raise Invalid(f"the {field} {text!r} has several IPv4 addresses: keep the one on the boot network")
    with suppress(ValueError):
        [only] = found
        return str(IPv4Interface(only).ip)
    return text


def code(text: str, *, is_marked_as_text: bool, all_codes: Sequence[str]) -> str:
    """The checked activation code. It is a secret, so no error quotes it."""
    if not is_marked_as_text:
        if is_null(text) or _PLACEHOLDER.fullmatch(text):
            raise Invalid("the activation code is a placeholder: enter the code, or empty the cell")
        if holds_addresses(text):
            raise Invalid("the activation code is an address: put quotes around a list of DNS servers")
        if damage := _damage(text, all_codes):
            advice = f'{_AS_TEXT}, or write it as ="CODE" if it is right'
            raise Invalid(
                f"the activation code {damage}, as if a spreadsheet had made a number of it: {advice}"
            )
    return inputs.activation_code(text.encode())


def _damage(text: str, all_codes: Sequence[str]) -> str:
    """How a spreadsheet seems to have changed the code. One intact number shows that the column is text."""
    if _SCIENTIFIC.fullmatch(text):
        return "is in scientific notation"
    if _DECIMAL.fullmatch(text):
        return "has decimal places"
    if _FORMATTED.fullmatch(text):
        return "is formatted as a date or with thousands"
    if not text.isdigit():
        return ""
    numbers = [one for one in all_codes if one.isdigit()]
    if any(one.startswith("0") or (len(one) > 15 and not _ROUNDED.fullmatch(one)) for one in numbers):
        return ""
    if _ROUNDED.fullmatch(text):
        return "has only zeros after its 15th digit"
    if len(numbers) == len(all_codes) and len(text) < max(map(len, numbers)):
        return "is shorter than the others and may have lost leading zeros"
    return ""


def _without_ipv6(text: str) -> list[str]:
    return [one for one in items(text) if not _is_ipv6(one)]


def _is_ipv6(text: str) -> bool:
    with suppress(ValueError):
        return ":" in text and bool(IPv6Interface(text))
    return False
