"""What a heading says about its column, in our terms and those of DCIM tools and DHCP servers."""

import difflib
import re
import unicodedata
from typing import NamedTuple

FIELDS = ("name", "mac", "address", "cluster", "gateway", "dns", "code")
REQUIRED = FIELDS[:3]

_OWN = "(boot(interface)?|pxe|primary|provision(ing)?|host|node|machine|device|client|reserved|fixed|static)?"
_ADDRESS = "(addr|address|addresses|adresse|地址|アドレス)"
_IP = f"(ip(v?4)?(s|host|{_ADDRESS})?|address|adresseip)"
_ORDINALS = {"primary": 1, "preferred": 1, "secondary": 2, "alternate": 2, "tertiary": 3}

# Each field's headings, as `key` spells them. A later pattern counts only in a file that has no earlier one.
_KNOWN = {
    "name": [
        "name|(host|machine|node)(name)?",
        "(device|server|system|computer|vm)(name)?|clientname|virtualmachine|devicevm|fqdn|dnsname",
        "parent",  # NetBox's IP addresses and Infoblox's host addresses
    ],
    "mac": [
        f"{_OWN}(nic|ethernet)?mac(s|{_ADDRESS})?|adressemac|(hw|hardware|physical|ethernet){_ADDRESS}",
        "clientid|uniqueid|(dhcp)?identifier",  # Windows DHCP, and Kea's reservations
    ],
    "address": [f"{_OWN}{_IP}", f"server{_IP}"],  # In Windows DHCP's leases, ServerIP is the DHCP server's.
    "cluster": ["(k8s|kubernetes|target|member)?cluster(name)?|site(name)?"],
    "gateway": [f"(default)?(ipv?4)?(gateway|gw|routers?)[0-9]?({_IP}|{_ADDRESS})?"],
    "dns": [f"({'|'.join(_ORDINALS)})?(dns(servers?)?|(domain)?nameservers?)[0-9]?({_IP}|{_ADDRESS})?[0-9]?"],
    "code": ["activationcode"],
}

# A heading that has one of these may be the field's, though it is not certain to be.
_RESEMBLING = {
    "gateway": r"gateway|\bgw\b|router|next hop|passerelle|网关|ゲートウェイ|шлюз",
    "dns": r"dns|name ?server|resolver",
    "cluster": r"cluster|clúster|\bsite\b|\bk8s\b|kubernetes|集群|群集|叢集|站点|クラスタ|클러스터|кластер",
    "code": r"activation|aktivierung|\b(code|token|otp|secret)\b|^(key|pin)$|激活|アクティベーション|активац",
    "mac": r"\b(mac|hwaddr)\b",
    "address": r"\b(ip|ipv4|addr|address)\b",
}
_BMC = "i?bmc|ipmi|i?drac|ilom?|imm|xcc|cimc|irmc|redfish|oob|out of band|lights out"
_MANAGEMENT = re.compile(rf"\b({_BMC}|mgmt|mgt|management|power|console)\b|ipmi|bmc|idrac|管理|带外")
# A heading with one of these words is about another device, or about something other than the field's value.
_UNRELATED = re.compile(
    r"\b(switch|pdu|nat|ntp|subnet|network|prefix|scope|mask|netmask|broadcast|relay|tftp|version"
    r"|(next|boot|ms) server|firmware|bios|serial|type|role|group|status|state|zip|postal|country|asset"
    r"|product|model|cost|bar)\b"
)


class Known(NamedTuple):
    field: str
    rank: int  # The lowest wins.


def key(heading: str) -> str:
    """Without case, spaces or ASCII punctuation. Any other character may change the meaning, so it stays.

    So does "?", which is what a spreadsheet saves for a letter that its encoding lacks.
    """
    text = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r"\((optional|required)\)|[\s!-/:->@\[-`{-~\u2010-\u2015]", "", text)


def known(heading: str) -> Known | None:
    spelling = key(heading)
    for field, patterns in _KNOWN.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, spelling):
                return Known(field, rank)
    return None


def resembled(heading: str) -> str:
    """The field that an unknown heading looks like, if any."""
    words = _words(heading)
    for field, word in (("cluster", "cluster"), ("code", "activation")):
        if difflib.get_close_matches(word, words.split(), cutoff=0.85):  # This allows for one typo.
            return field
    return next((field for field, pattern in _RESEMBLING.items() if re.search(pattern, words)), "")


def is_management(text: str) -> bool:
    return bool(_MANAGEMENT.search(_words(text)))


def is_bmc(text: str) -> bool:
    return bool(re.fullmatch(_BMC, " ".join(re.findall("[a-z]+", text.lower()))))


def mentions_bmc(text: str) -> bool:
    return bool(re.search(rf"\b({_BMC})\b", _words(text)))


def is_unrelated(heading: str) -> bool:
    return bool(_UNRELATED.search(_words(heading)))


def position(heading: str) -> int:
    """A column's place among the DNS servers, as in "DNS 2" and "Secondary DNS"."""
    found = re.search(f"^({'|'.join(_ORDINALS)})|[0-9]$", key(heading))
    return (_ORDINALS.get(found[0]) or int(found[0])) if found else 0


def _words(heading: str) -> str:
    text = unicodedata.normalize("NFKC", heading)
    text = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", text).casefold()
    return " ".join(re.findall(r"k8s|ipv[46]|[a-zà-ÿ]+|[^\x00-\xff]+", text))
