"""Other tools' exports are read by their own headings, and a doubtful column is never guessed or dropped."""

import re
import shlex

import pytest
import yaml
from support import forked
from wireloom.operators.pxe import inventory

from wireloom import WireloomError

MAC, IP, OTHER_MAC, OTHER_IP = "52:54:00:00:00:01", "192.0.2.21", "52:54:00:00:00:99", "198.51.100.9"
M1 = f"m1,{MAC},{IP}"
NETBOX = "Name,Device,Enabled,Management only,MAC Address,IP Addresses"


def read(text, *columns, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return inventory.read(content, "mgmt", choices=list(map(inventory.Choice.parse, columns)), **options)


def machines(text, *columns):
    return [(row.machine.name, row.machine.mac, str(row.machine.address)) for row in read(text, *columns)[0]]


EXPORTS = {
    "NetBox interfaces": f"Name,Device,Enabled,MAC Address,IP Addresses\neno1,m1,True,{MAC},{IP}/24",
    "NetBox interfaces, mended": f"Name,Device,Enabled,MAC Address,IP\neno1,m1,True,{MAC},{IP}",
    "NetBox, a port of any name": f'{NETBOX}\nSlot 1 Port 2,m1,True,False,{MAC},"2001:db8::1/64,{IP}/24"',
    "NetBox devices": "Name,Status,Rack,IP Address,IPv4 Address,IPv6 Address,OOB IP,Cluster,MAC\n"
    f"m1,Active,R1,{IP}/24,{IP}/24,2001:db8::1/64,{OTHER_IP}/24,,{MAC}",
    "NetBox IP addresses": "IP Address,VRF,Parent,Interface,NAT (Inside),MAC\n"
    f"{IP}/24,,m1,eno1,{OTHER_IP},{MAC}",
    "Nautobot interfaces": "name,device__name,mgmt_only,mac_address,ip_addresses\n"
    f"lom1,m1,False,{MAC},{IP}/24",
    "Nautobot devices": f"name,role__name,primary_ip4__host,mac_address\nm1,worker,{IP},{MAC}",
    "Kea": "address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,hostname,state\n"
    f"{IP},{MAC},01:{MAC},3600,1593243021,1,0,0,m1.,0",
    "Kea reservations": f"hw-address,ip-address,hostname,next-server\n{MAC},{IP},m1,{OTHER_IP}",
    "Windows DHCP": "#TYPE Microsoft.Management.Infrastructure.CimInstance#root/Microsoft/Windows/DHCP\n"
    '"IPAddress","ScopeId","AddressState","ClientId","DnsRR","HostName","ServerIP","PSComputerName"\n'
    f'"{IP}","192.0.2.0","Active","52-54-00-00-00-01","AandPTR","M1","192.0.2.2","dc1"',
    "Infoblox": "header-fixedaddress,ip_address*,_new_ip_address,enable_ddns,mac_address*,name,disabled\n"
    f"fixedaddress,{IP},,False,{MAC},m1,False",
    "phpIPAM": f"ip address,ip state,description,hostname,mac,device,port\n{IP},Used,,m1,{MAC},switch1,Gi0/1",
    "Foreman": f"Id,Name,Operating System,Host Group,IP,MAC\n2,m1,Debian 12,edge,{IP},{MAC}",
    "MAAS": "hostname,fqdn,power_address,boot_interface.mac_address,ip_addresses\n"
    f"m1,m1.maas,{OTHER_IP},{MAC},{IP}",
    "Cobbler": "name,hostname,profile,mac_address,ip_address,power_address\n"
    f"m1,m1,debian,{MAC},{IP},{OTHER_IP}",
    "EKS Anywhere": "hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,labels,disk\n"
    f"m1,{OTHER_IP},root,example,{MAC},{IP},255.255.255.0,type=cp,/dev/sda",
    "Device42": f"device_name,serial_no,macaddress,ipaddress,subnet\nm1,123456789012,{MAC},{IP},192.0.2.0/24",
    "BMC columns first": "BMC MAC,iLO IP,管理IP,Name,PXE MAC,Boot IP\n"
    f"{OTHER_MAC},{OTHER_IP},{OTHER_IP},{M1}",
    "grouped columns": f",BMC,,Data,\nName,MAC,IP,MAC,IP\nm1,{OTHER_MAC},{OTHER_IP},{MAC},{IP}",
    "other languages": f"Name,MAC-Adresse,IP地址\n{M1}",
    "Kea, with a renewal": "address,hwaddr,valid_lifetime,hostname\n" + f"{IP},{MAC},3600,m1\n" * 2,
    "Cobbler, with a domain": f"name,hostname,mac_address,ip_address\nm1,m1.example.com,{MAC},{IP}",
    "a ruled table": f"| Name | MAC | IP | Gateway |\n|---|---|---|---|\n| m1 | {MAC} | {IP} | - |",
    "a title about BMCs": f"Servers and their iDRAC\nName,MAC,IP,iDRAC IP\n{M1},{OTHER_IP}",
    "a row that ends early": f"Name,MAC,IP,Notes,Activation Code\n{M1}",
    "a wrapped heading": f'Name,"MAC\nAddress",IP\n{M1}',
}


@pytest.mark.parametrize("text", EXPORTS.values(), ids=EXPORTS)
def test_an_export_gives_the_machine_and_its_boot_interface(text):
    assert machines(text) == [("m1", MAC, IP)]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Gateway IP,DNS 1,DNS 2", "192.0.2.1,192.0.2.53,192.0.2.54"),
        ("Default GW,Secondary DNS,Primary DNS", "192.0.2.1/24,192.0.2.54,192.0.2.53"),
        ("gateway,name_servers", "192.0.2.1,\"['192.0.2.53', '192.0.2.54']\""),
        ("routers,nameservers", "192.0.2.1,192.0.2.53|192.0.2.54"),
        ("Gateway (optional),DNS Server 2,DNS Server 1,DNS3", "192.0.2.1,192.0.2.54,192.0.2.53,"),
    ],
)
def test_gateway_and_dns_columns_are_read(headings, cells):
    [row], _ = read(f"Name,MAC,IP,{headings}\n{M1},{cells}")
    spec = row.objects("pxe")[0]["spec"]
    assert (spec["gateway"], spec["dnsServers"]) == ("192.0.2.1", ["192.0.2.53", "192.0.2.54"])


@pytest.mark.parametrize(
    "heading", ["Cluster Name", "K8s cluster", "cluster__name", "Site Name", "Target Cluster"]
)
def test_a_machine_and_its_code_go_to_the_cluster_that_the_file_names(heading):
    [row], notes = read(f"Name,MAC,IP,{heading},Activation Code,Rack\n{M1},edge1,abc,7")
    assert (row.cluster, row.code) == ("edge1", "abc")
    assert notes == [
        f"Columns: name=Name, mac=MAC, address=IP, cluster={heading}, code=Activation Code",
        "These columns are not used: Rack",
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "field"),
    [
        ("Cluster ID", "edge9", "cluster"),
        ("Clustre", "edge9", "cluster"),
        ("Site Code", "edge9", "cluster"),
        ("集群", "edge9", "cluster"),
        ("Location", "Edge1", "cluster"),  # It holds the name of a registered cluster.
        ("Activation Key", "abc", "code"),
        ("Code", "abc", "code"),
        ("Join token", "abc", "code"),
        ("Subnet gateway", OTHER_IP, "gateway"),
        ("网关", OTHER_IP, "gateway"),
        ("DNS (internal)", OTHER_IP, "dns"),
        ("IP 2", OTHER_IP, "address"),
        ("业务地址", OTHER_IP, "address"),
        ("PXE IP", OTHER_IP, "address"),
        ("NIC2 MAC", OTHER_MAC, "mac"),
        ("Hostname", "other", "name"),
        ("Device", "other", "name"),
        ("Server", "other", "name"),
        ("FQDN", "other.example.com", "name"),
        ("PIN", "abc", "code"),
        ("Next hop", OTHER_IP, "gateway"),
    ],
)
def test_a_column_that_looks_like_ours_is_refused_with_a_flag_that_works(heading, cell, field):
    text = f"Name,MAC,IP,{heading}\n{M1},{cell}"
    with pytest.raises(WireloomError, match=re.escape(f"--column {shlex.quote(f'{field}={heading}')}")):
        read(text, clusters=["mgmt", "edge1"])
    [row], _ = read(text, f"{field}={heading}", clusters=["mgmt", "edge1"])
    assert cell in f"{row.cluster}{row.objects('pxe')}"
    assert machines(text, f"ignore={heading}") == [("m1", MAC, IP)]


@pytest.mark.parametrize(
    "heading", ["管理IP", "Management IP", "IP (BMC)", "iDRAC Address", "IP управления", "??IP"]
)
def test_a_management_address_is_not_the_boot_address(heading):
    text = f"name,mac,{heading},业务地址\nm1,{MAC},{OTHER_IP},{IP}"
    with pytest.raises(
        WireloomError, match=re.escape(f"'{heading}', '业务地址' is surely the machine's address")
    ):
        read(text)
    assert machines(text, "address=业务地址") == [("m1", MAC, IP)]


def test_columns_without_a_readable_heading_of_their_own_are_chosen_by_number():
    content = f"主机名,管理MAC,业务MAC,IP,IP\nm1,{OTHER_MAC},{MAC},{OTHER_IP},{IP}".encode("gbk")
    with pytest.raises(WireloomError, match="give --column address=4 or --column address=5"):
        read(content)
    assert machines(content, "name=1", "mac=3", "ip=5") == [("m1", MAC, IP)]


def test_an_interface_never_names_a_machine():
    with pytest.raises(WireloomError, match="give --column name=HEADING"):
        read(f"Name,MAC,IP\neno1,{MAC},{IP}")


@pytest.mark.parametrize(
    ("header", "boot", "other", "reason"),
    [
        (NETBOX, "eno1,m1,True,False", "iDRAC,m1,True,False", "it is a management interface"),
        (NETBOX, "eno1,m1,True,False", "eno4,m1,True,True", "it is a management interface"),
        (NETBOX, "eno1,m1,True,False", "eno2,m1,False,False", "it is disabled"),
        ("Host,Type,MAC,IP", "m1,interface", "m1,BMC", "it is a management interface"),
        ("Hostname,MAC,IP", "m1", "m1-ilo", "it has the name of a BMC"),
        ("Hostname,MAC,IP", "m1", "m1.oob.example.com", "it has the name of a BMC"),
        (NETBOX, "eno1,m1,True,False", "iRMC,m1,True,False", "it is a management interface"),
        ("Host,VLAN,MAC,IP", "m1,data", "m1,IPMI", "it is a management interface"),
        ("Host,Description,MAC,IP", "m1,", "m1,m1 iDRAC", "it is a management interface"),
        ("Host,Status,MAC,IP", "m1,Active", "m1,Decommissioned", "it is no longer in use"),
    ],
)
def test_a_row_that_is_no_boot_interface_is_skipped_or_else_refused(header, boot, other, reason):
    text = f"{header}\n{other},{OTHER_MAC},{OTHER_IP}\n"
    with pytest.raises(WireloomError, match=f"line 2: {reason}, and no other line"):
        read(text)
    [row], notes = read(f"{text}{boot},{MAC},{IP}")
    assert (row.machine.mac, notes[-1]) == (MAC, f"Line 2 is skipped: {reason}")


@pytest.mark.parametrize("name", ["m1ilo", "m1-mgmt", "m1.mgmt.example.com"])
def test_a_name_that_may_be_a_bmcs_is_skipped_only_beside_its_machine(name):
    text = f"name,mac,ip\n{name},{OTHER_MAC},{OTHER_IP}\n"
    assert (machines(text), machines(text + M1)) == ([(name, OTHER_MAC, OTHER_IP)], [("m1", MAC, IP)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (f"{title}\nname,mac,ip\n{M1}", "surely the machine's mac or address")
            for title in (",BMC Info,", ",Management Network,", "iDRAC addresses")
        ),
        (f"name,mac,ip\nILOCZ12345678,{MAC},{IP}", "line 2: it has the name of a BMC"),
        (f"VM,Host,mac,ip\nm1,esx01,{MAC},{IP}", "could each be the name"),
        (f"name,mac,ip,site,cluster\n{M1},mgmt,", "could each be the cluster"),
        (f"name,mac,ip,suspend\n{M1},true", "'suspend' cannot be imported"),
        (f"Cluster:,edge1\n\nname,mac,ip\n{M1}", "line 1: it seems to set the cluster"),
        (f"# Gateway = 192.0.2.1\nname,mac,ip\n{M1}", "line 1: it seems to set the gateway"),
        (f"name,mac,ip,cluster\n{M1},edge1\tmore", "line 2: the cluster has a tab"),
        (f"name,mac,ip,gateway,activation code\n{M1},s3cr3t", "line 2: gateway is not an IPv4 address"),
        (f"name,mac,ip,dns,activation code\n{M1},s3cr3t,{OTHER_IP}", "line 2: the activation code is an add"),
        (f"name,mac,ip,cluster,activation code\n{M1},s3cr3t", "line 2: it has 4 cells under 5"),
        (f"name,mac,ip,notes,activation code\n{M1},s3cr3t", "line 2: it has 4 cells under 5"),
        (
            f"name,mac,ip,notes,activation code\n{M1},new,urgent,\nm2,{OTHER_MAC},{OTHER_IP},,s3cr3t",
            "line 2: it has 6 cells under 5",
        ),
        *(
            (f"name,mac,ip,activation code\n{M1},{code}", "line 2: the activation code is")
            for code in ("12-Mar", "3/4/2024", "1.234.567", "REDACTED", "xxx")
        ),
    ],
)
def test_what_leaves_doubt_is_refused_and_no_code_is_quoted(text, cause):
    with pytest.raises(WireloomError, match=re.escape(cause)) as refusal:
        read(text)
    assert "s3cr3t" not in str(refusal.value)


def test_a_row_may_end_at_a_cluster_that_is_registered_or_that_another_row_has():
    text = f"name,mac,ip,cluster,activation code\n{M1},edge1"
    assert [row.cluster for row in read(text, clusters=["Edge1"])[0]] == ["edge1"]
    assert len(machines(f"{text}\nm2,{OTHER_MAC},{OTHER_IP},edge1")) == 2


def test_a_blank_cluster_among_filled_ones_is_filled_only_on_request():
    text = f"name,mac,ip,cluster\n{M1},edge1\nm2,{OTHER_MAC},{OTHER_IP},"
    with pytest.raises(WireloomError, match="line 3: the cluster is missing"):
        read(text)
    assert [row.cluster for row in read(text, fill_blank_clusters=True)[0]] == ["edge1", "mgmt"]


def test_the_command_takes_columns_prints_the_mapping_and_prints_no_row_for_two_clusters(tmp_path):
    def run(text, *flags):
        (file := tmp_path / "machines.csv").write_text(text)
        return forked.run("pxe", "import", "--print", "--cluster=edge1", *flags, str(file))

    text = f"name,mac,业务地址,cluster\n{M1},edge1\n{M1},edge2\n"
    done = run(text, "--column", "address=业务地址")
    assert [one["kind"] for one in yaml.safe_load_all(done.stdout)] == ["IENode", "PXE"]
    assert done.stderr.splitlines() == [
        "Columns: name=name, mac=mac, address=业务地址, cluster=cluster",
        "Printing 1 of 2 machines, for cluster edge1",
    ]
    for flag, more, cause in (
        ("address=业务地址", f"m2,{OTHER_MAC},{OTHER_IP},", "line 4: the cluster is missing"),
        ("address=Nope", "", "--column names 'Nope'"),
        ("colour=name", "", "FIELD=HEADING"),
    ):
        refused = run(text + more, "--column", flag)
        assert (bool(refused.returncode), refused.stdout, cause in refused.stderr) == (True, "", True)
