"""A list of machines reads the same however a spreadsheet saves it."""

import pytest
from wireloom.operators.pxe import inventory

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
        f"sep=;\n{PLAIN.replace(',', ';')}".encode(),
        f"#{PLAIN}".encode(),
        f"Rack\0 7\n{PLAIN}".encode(),
        PLAIN.replace("52:54:00:ab:cd:ef", '="525400ABCDEF"').encode(),
        PLAIN.replace(":00:", ":0:").replace(".21", ".21/24").encode(),
        f"{PLAIN}\ufeffNAME,MAC,ADDRESS,DNS\n".encode(),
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
        ("b,5254000002,192.0.2.22", "line 4: the MAC .* a spreadsheet has made a number of it"),
        ("b,52:54:00:00:00:02,192.0.2.22 192.0.2.23", "line 4: the address .* has several"),
        ("#N/A,52:54:00:00:00:02,192.0.2.22", "line 4: name '#n/a'"),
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


def noted(*notes):
    rows = (f"m{n},{note},52:54:00:00:00:0{n},192.0.2.2{n}" for n, note in enumerate(notes, 1))
    return "\n".join(["name,note,mac,address", *rows])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (noted('"new', "", ""), 2),
        (noted("", "", '"new'), 4),
        (noted('"new', '19"', ""), 2),  # This is valid CSV, in which m1 has the addresses of m2.
        (noted('"new', "", '"old"'), 2),
        (noted('"new', '19"').replace("52:54:00:00:00:01", "5.254E+11"), 2),
        ('name,mac,ip,note\na,52:54:00:00:00:01,192.0.2.1,"new\nb,52:54:00:00:00:02,192.0.2.2,\n', 2),
    ],
)
def test_a_quote_that_is_left_open_is_named_by_its_line(text, line):
    with pytest.raises(WireloomError, match=f"line {line} opens a quote"):
        inventory.read(text.encode(), "mgmt")


def test_quotes_that_hide_no_row_are_harmless():
    text = '"Rack 7\n' + noted('"two\nlines, ""quoted"""', '19" rack', '"big" one')
    rows, _ = inventory.read(text.encode(), "mgmt")
    assert [(row.line, row.machine.name) for row in rows] == [(3, "m1"), (5, "m2"), (6, "m3")]


def test_comments_are_skipped_and_named():
    comments = '# rack 7,"spare\n#b,52:54:00:00:00:02,192.0.2.22'
    text = f"# mac,name,address\n{PLAIN}{comments}\nc,525400000003,192.0.2.23"
    rows, notes = inventory.read(text.encode(), "mgmt")
    assert [row.machine.name for row in rows] == ["node1", "c"]
    assert notes[1:] == [
        "Line 1 is skipped: it is above the header",
        "Line 4 is skipped: it is a comment",
        "Line 5 is skipped: it is a comment",
    ]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"Rack,name,mac,ip\n#7,a,52:54:00:00:00:01,192.0.2.1", "line 2: it may be a comment or a machine"),
        (f"a,52:54:00:00:00:01,192.0.2.1\n{PLAIN}".encode(), "no line above the machines is a header"),
        (b"PK\3\4\0\0", "save it as CSV"),
    ],
)
def test_a_file_in_which_a_row_could_be_lost_is_refused(content, problem):
    with pytest.raises(WireloomError, match=problem):
        inventory.read(content, "mgmt")


def codes(*cells):
    rows = (f"m{n};52:54:00:00:00:0{n};192.0.2.2{n};{cell}" for n, cell in enumerate(cells))
    text = "\n".join(["name;mac;ip;activation code", *rows])
    return [row.code for row in inventory.read(text.encode(), "mgmt")[0]]


@pytest.mark.parametrize(
    ("cells", "damage"),
    [
        (["1.23457E+15"], "scientific notation"),
        (["1,23457E+15"], "scientific notation"),
        (["1E+15"], "scientific notation"),
        (["1.234567e15"], "scientific notation"),
        (["48151623.0"], "decimal places"),
        (["1234567890123450"], "only zeros after its 15th digit"),
        (["8154711", "48151623"], "lost leading zeros"),
        (["N/A"], "placeholder"),
    ],
)
def test_a_code_that_a_spreadsheet_has_damaged_is_refused_and_not_quoted(cells, damage):
    with pytest.raises(WireloomError, match=f"line 2: the activation code .*{damage}") as refusal:
        codes(*cells)
    assert cells[0] not in str(refusal.value)


def test_codes_that_are_whole_are_kept():
    for whole in (["1234e5", "4711"], ["08154711", "4711"], ["1234567890123450", "1234567890123451"]):
        assert codes(*whole) == whole
    assert codes('="1E+15"', '"=""0012"""', "'0034") == ["1E+15", "0012", "0034"]
