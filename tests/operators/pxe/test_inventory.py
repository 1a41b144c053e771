"""A list of machines reads the same however a spreadsheet saves it."""

import pytest
from wireloom.operators.pxe.services import inventory

from wireloom import WireloomError

PLAIN = "name,mac,address,dns\nnode1,52:54:00:ab:cd:ef,192.0.2.21,192.0.2.1 192.0.2.2\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace(",", ";").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        f"Geräte, Werk 2\n\n{PLAIN},,,\n\n".encode("cp1252"),
        PLAIN.upper().replace(":", "-").encode(),
        PLAIN.replace("52:54:00:ab:cd:ef", "5254.00ab.cdef").encode(),
        b"Rack;IP Address;MAC-Address;Host name;DNS servers\r"
        b'7; 192.0.2.21 ;525400ABCDEF;node1;"192.0.2.1, 192.0.2.2"',
    ],
)
def test_a_spreadsheets_forms(content):
    [row], _ = inventory.read(content, "mgmt")
    assert row.objects("pxe")[0] == {
        "apiVersion": "dsds.edge.ncr.com/v1",
        "kind": "IENode",
        "metadata": {"name": "node1"},
        "spec": {
            "macAddress": "52:54:00:ab:cd:ef",
            "ipAddress": "192.0.2.21",
            "dnsServers": ["192.0.2.1", "192.0.2.2"],
        },
    }


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("NODE1,52:54:00:00:00:02,192.0.2.22", "line 4: line 2 has the name node1 too"),
        ("b,52-54-00-AB-CD-EF,192.0.2.22", "line 4: line 2 has the mac"),
        ("b,52:54:00:00:00:02,192.0.2.21", "line 4: line 2 has the address"),
        ("b,5.254E+11,192.0.2.22", "line 4: the MAC '5.254E"),
        ("b,52:54:00:00:00:02,192.0.2.256", "line 4: ipAddress"),
        ("b,52:54:00:00:00:02", "line 4: the address is missing"),
        ("b_c,52:54:00:00:00:02,192.0.2.22", "line 4: name 'b_c'"),
        ("b,52:54:00:00:00:02,192.0.2.22,192.0.2.1,192.0.2.2", "line 4: it has more cells"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, problem):
    with pytest.raises(WireloomError, match=f"nothing was applied: {problem}"):
        inventory.read(f"{PLAIN}\n{row}".encode(), "mgmt")


def test_only_machines_of_one_cluster_can_be_duplicates():
    rows = [f"a,52:54:00:00:00:01,192.0.2.21,{cluster}" for cluster in ("edge1", "edge2", "EDGE1")]
    with pytest.raises(WireloomError, match=r"applied: line 4: line 2 has the name a too$"):
        inventory.read("\n".join(["name,mac,address,cluster", *rows]).encode(), "mgmt")
