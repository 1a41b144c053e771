"""The operator in its own processes, at two sites, and a machine that boots from what it has written."""

import base64
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from support.api import CONFIG_MAP
from support.deployed import EVENT, answers, deployed, events, manifest, printed
from support.installation import WIRELOOM, eventually
from support.system.networks import Network, confined, needs_namespaces
from support.system.programs import needs

from wireloom.local import Process
from wireloom.local.ports import free_port

from .site import (
    CODE,
    DEPLOYMENT,
    HOSTS,
    IE_NODE,
    NODE,
    PXE,
    add_machine,
    generated,
    get,
    install,
    manifests,
    replicas,
    scripts,
)

KERNEL = next(Path("/usr/local/boot").glob("vmlinuz-*"), Path("/usr/local/boot/vmlinuz"))
UEFI = "/usr/share/OVMF/OVMF_CODE.fd"
WITHOUT_PXE = [
    word
    for version in "46"
    for word in ("-fw_cfg", f"name=opt/org.tianocore/IPv{version}PXESupport,string=n")
]
KERNEL_ARGS = r'ds=nocloud-net;s=http://192.0.2.10/seed/ a=b&&c||d#e f\x20g h="i j" $k'
needs_a_lab = needs(
    "busybox",
    "dnsmasq",
    "mount",
    "nginx",
    "qemu-system-x86_64",
    "/usr/lib/ipxe/undionly.kpxe",
    UEFI,
    str(KERNEL),
)

_SCRATCH = " ".join(
    f"{one}_temp_path /srv/{one};" for one in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
)
_NGINX = f"""daemon off; master_process off; pid /srv/pid; error_log stderr; events {{}}
http {{ access_log /dev/stderr; include /srv/conf.d/*.conf; {_SCRATCH} }}
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("pxe"), "pxe") as fleet:
        for client in fleet.clients.values():
            install(client, **{"kernel-args": "console=ttyS0 earlyprintk=serial"})
        # As its Deployment starts it, but for the addresses and the installation's name.
        fleet.manager = manifests()[-1]["spec"]["template"]["spec"]["containers"][1]
        fleet.addresses = {port: f"127.0.0.1:{free_port()}" for port in (":9000", ":9001")}
        flags = (arg.partition("=") for arg in fleet.manager["args"])
        fleet.words += tuple(flag + sign + fleet.addresses.get(value, value) for flag, sign, value in flags)
        fleet.start()
        yield fleet


@pytest.mark.system
def test_the_operators_deployment_is_accepted_and_serves_its_ports(fleet):
    assert fleet.home.dry_run(manifests()[-1])["spec"]["replicas"] == 1
    assert fleet.manager["command"] == ["wireloom", "run", "pxe"]
    probes = [fleet.manager[one]["httpGet"] for one in ("livenessProbe", "readinessProbe")]
    assert [probe["port"] for probe in probes] == [9001, 9001]
    for port, path in ((":9000", "/metrics"), *((":9001", probe["path"]) for probe in probes)):
        eventually(partial(answers, f"http://{fleet.addresses[port]}{path}"), path, timeout=60)


class Site:
    """The two Deployments' programs, on a bridge with nothing else but the machines."""

    def __init__(self, stack, fleet, folder):
        self.stack, self.folder, self.client = stack, folder, fleet["edge1"]
        self.network = Network(stack)
        self.network.sh("ip link add boot0 up type bridge", "ip address add 192.0.2.10/24 dev boot0")
        self.network.let_reach(fleet.servers["edge1"].port)
        [container] = get(self.client, DEPLOYMENT, "dnsmasq-controller")["spec"]["template"]["spec"][
            "containers"
        ]
        own = (one for one in manifests("--no-operator") if one["metadata"]["name"] == "dnsmasq-controller")
        roles = [one for one in own if one["kind"] != "Deployment"]
        login = {"WIRELOOM_KUBECONFIG": str(fleet.account("edge1", "dnsmasq", roles))}
        command = [*confined(container), *WIRELOOM, *container["command"][1:], *container["args"]]
        self.dhcp = self.start("dhcp", *command, env=os.environ | login)

        pod = get(self.client, DEPLOYMENT, "static-file-server")["spec"]["template"]["spec"]
        config = get(self.client, CONFIG_MAP, "static-file-server-config")["data"]
        for volume, files in (("conf.d", config), ("ipxe", scripts(self.client)), ("loaders", {})):
            (folder / volume).mkdir()
            for name, text in files.items():
                (folder / volume / name).write_text(text)
        (folder / "images").mkdir()
        shutil.copy(KERNEL, folder / "images/kernel")
        (folder / "images/initrd").write_bytes(bytes(1024))
        (folder / "nginx.conf").write_text(_NGINX)
        copy_loaders = shlex.join(pod["initContainers"][0]["command"])
        serve = f'mount --bind "$0" /srv && {copy_loaders} && exec nginx -e stderr -c /srv/nginx.conf'
        self.files = self.start("files", "unshare", "--mount", "sh", "-c", serve, folder)
        eventually(lambda: "/options" in self.dhcp.output() and (folder / "pid").exists())

    def leases(self):
        """As the DHCP server has them on file."""
        return Path(re.findall(r"read (/\S+)/hosts", self.dhcp.output())[-1], "leases").read_text()

    def start(self, name, *command, **options):
        process = Process(
            name, [*self.network.entering, *command], log=self.folder / f"{name}.log", grace=3, **options
        )
        self.stack.callback(lambda: print(f"--- {name}\n{process.output()[-4000:]}"))
        return self.stack.enter_context(process)

    def power_on(self, name, mac, card, *firmware):
        self.network.sh(f"ip tuntap add {name} mode tap", f"ip link set {name} master boot0 up")
        cable = "-netdev", f"tap,id=boot,ifname={name},script=no,downscript=no"
        machine = "-m", "256", "-nographic", "-nodefaults", "-serial", "stdio", "-no-reboot", *firmware
        device = "-device", f"{card},netdev=boot,mac={mac},bootindex=1"
        return self.start(name, "qemu-system-x86_64", *machine, *cable, *device)

    def plug_in(self, name, mac, address):
        machine = Network(self.stack)
        self.network.sh(
            f"ip link add {name} up master boot0 type veth peer name eth0 address {mac} netns {machine.pid}"
        )
        machine.sh(f"ip address add {address}/24 dev eth0", "ip link set eth0 up")
        return machine


def run(machine, *command):
    done = subprocess.run(
        [*machine.entering, "busybox", *command], capture_output=True, text=True, timeout=30
    )
    return done.stdout + done.stderr


def lease(machine, *options):
    return run(machine, "udhcpc", "-i", "eth0", "-n", "-q", "-T", "1", "-t", "3", "-s", "/bin/true", *options)


@pytest.fixture(scope="module")
def site(fleet, tmp_path_factory):
    edge = fleet["edge1"]
    for name, number in {"bios": 221, "uefi": 222, "other": 223, "http": 226}.items():
        add_machine(edge, name, number, code=f"{CODE}-{name}", pxe={"kernelArgs": KERNEL_ARGS})
    eventually(lambda: len(edge.list(HOSTS)) == 4 and replicas(edge) == [1, 1], timeout=60)
    with ExitStack() as stack:
        yield Site(stack, fleet, tmp_path_factory.mktemp("site"))


@needs_namespaces
@needs_a_lab
@pytest.mark.parametrize(
    ("name", "number", "hardware", "loaders"),
    [
        ("bios", 221, ["e1000"], []),  # the card's ROM is iPXE already
        ("uefi", 222, ["virtio-net-pci,romfile=", "-bios", UEFI], ["ipxe.efi"]),
    ],
    ids=["BIOS", "UEFI"],
)
def test_a_machine_boots(site, name, number, hardware, loaders):
    machine = site.power_on(name, f"52:54:00:12:34:{number:x}", *hardware)
    eventually(lambda: re.search(r"ommand line:.*\n", machine.output()) or not machine.running, timeout=150)
    machine.kill()
    assert f"{KERNEL_ARGS} hostname={name} activation_code={CODE}-{name}" in "".join(
        re.findall(r"ommand line:.*", machine.output())
    )
    fetched = re.findall(rf'192.0.2.{number} .*"GET (\S+) HTTP/1.1" 200', site.files.output())
    assert fetched == [f"/ipxe/{name}.ipxe", "/images/kernel", "/images/initrd"]
    assert {*re.findall(rf"sent /usr/lib/ipxe/(\S+) to 192.0.2.{number}", site.dhcp.output())} == {*loaders}


@needs_namespaces
@needs_a_lab
def test_firmware_that_boots_by_http_runs_its_loader(site):
    """From there on the boot is that of any UEFI machine."""
    machine = site.power_on(
        "http", "52:54:00:12:34:e2", "virtio-net-pci,romfile=", "-bios", UEFI, *WITHOUT_PXE
    )
    eventually(lambda: "iPXE initialising" in machine.output() or not machine.running, timeout=90)
    machine.kill()
    assert "iPXE initialising" in machine.output()
    assert re.search(
        r'192.0.2.226 .*"GET /loaders/ipxe.efi HTTP/1.1" 200 .*UefiHttpBoot', site.files.output()
    )


@needs_namespaces
@needs_a_lab
def test_only_known_machines_get_a_lease_and_each_only_its_own_script(site):
    other = site.plug_in("other", "52:54:00:12:34:df", "192.0.2.223")
    stranger = site.plug_in("stranger", "52:54:00:12:34:e0", "192.0.2.200")
    eventually(lambda: "lease of 192.0.2.223" in lease(other))
    assert "no lease" in lease(stranger)

    def fetch(path):
        return run(other, "wget", "-qO-", f"http://192.0.2.10:8090{path}")

    assert f"{CODE}-other" in fetch("/ipxe/other.ipxe")
    for path in (
        "/ipxe/bios.ipxe",
        "/ipxe/bios_192.0.2.221.ipxe",
        "/images/../ipxe/bios_192.0.2.221.ipxe",
        "/ipxe/",
        "/images/",
    ):
        assert "404" in fetch(path), path

    # Firmware that is not iPXE is sent to the loader for its architecture.
    for architecture, loader in (("0000", "undionly.kpxe"), ("0007", "ipxe.efi")):
        options = "-x", f"0x5d:{architecture}", "-s", str(_script(site))
        assert f"boot_file={loader}" in eventually(partial(_granted, other, *options), "a lease")
        run(other, "tftp", "-g", "-r", loader, "-l", str(site.folder / loader), "192.0.2.10")
        assert (site.folder / loader).read_bytes() == Path("/usr/lib/ipxe", loader).read_bytes()

    for architecture, loader in (("0010", "ipxe.efi"), ("0011", "ipxe.efi"), ("0014", "undionly.kpxe")):
        options = "-x", f"0x5d:{architecture}", "-V", "HTTPClient:Arch", "-s", str(_script(site))
        offer = eventually(partial(_granted, other, *options), "a lease")
        assert f"boot_file=http://192.0.2.10:8090/loaders/{loader}" in offer
        assert "vendor=HTTPClient\n" in offer

    with other.inside(lambda: socket.socket(type=socket.SOCK_DGRAM)) as connection:
        blocks = tftp_blocks(connection, "undionly.kpxe")
        got = [next(blocks)]
        add_machine(site.client, "late", 224)
        eventually(lambda: got.append(next(blocks)) or "lease of 192.0.2.224" in lease(stranger))
        assert b"".join([*got, *blocks]) == Path("/usr/lib/ipxe/undionly.kpxe").read_bytes()
    spec = {"controller": "pxe", "hosts": [{"hostname": "x\n52:54:00:00:00:01,192.0.2.77"}]}
    site.client.create(manifest(HOSTS, "forged", "pxe", spec=spec))
    assert "contains '\\n'" in eventually(lambda: events(site.client, "NotServed"))[0]
    assert "192.0.2.223 other" in site.leases()

    site.client.patch(site.client.get(IE_NODE, "other"), {"spec": {"macAddress": "52:54:00:12:34:e1"}})
    other.sh("ip link set eth0 address 52:54:00:12:34:e1")
    eventually(lambda: "lease of 192.0.2.223" in lease(other))
    assert site.dhcp.running


def tftp_blocks(connection, file):
    """The transfer waits for the caller, up to half a minute for each block."""
    connection.settimeout(30)
    connection.sendto(f"\0\1{file}\0octet\0".encode(), ("192.0.2.10", 69))
    last = b""
    while True:
        packet, sender = connection.recvfrom(516)
        if (number := packet[2:4]) != last:
            yield packet[4:]
            connection.sendto(b"\0\4" + (last := number), sender)
        if len(packet) < 516:
            return


def _granted(machine, *options):
    answer = lease(machine, *options)
    return "lease of" in answer and answer


def _script(site):
    (script := site.folder / "show-lease").write_text("#!/bin/sh\nenv\n")
    script.chmod(0o755)
    return script


@pytest.mark.system
def test_20_machines_at_once_lose_no_key_and_sites_do_not_interfere(fleet, tmp_path):
    home, edge = fleet.home, fleet["edge1"]
    fleet.operator.stop()  # so that the workers meet all machines at once
    rows = [f"m{n};52-54-00-00-00-{n:02X};192.0.2.{n + 20};mgmt;{CODE}-home" for n in range(20)]
    rows += [f"m{n};52-54-00-00-00-{n:02X};192.0.2.{n + 30};EDGE1;{CODE}-edge" for n in range(3)]
    file = tmp_path / "machines.csv"
    header = "Name;MAC;Address;Cluster;Activation code"
    file.write_text("\n".join([header, *rows[:2], "x;52-54-00-00-01-00;192.0.2.5;edge9", *rows[-3:]]))
    refused = fleet.cli("pxe", "import", file)
    assert (refused.returncode, home.list(IE_NODE)) == (1, [])
    assert "line 4: no cluster named 'edge9'" in refused.stderr
    assert re.search("line 5: [^;]*Forbidden[^;]*`wireloom pxe rbac import`[^;]*$", refused.stderr)

    for heading, cause in (("Cluster Name", "line 2: the cluster is missing"), ("Where", "cluster=Where")):
        file.write_text(
            "\n".join([header.replace("Cluster", heading), rows[0].replace("mgmt", ""), rows[-1]])
        )
        refused = fleet.cli("pxe", "import", file)
        assert (refused.returncode, cause in refused.stderr, home.list(IE_NODE)) == (1, True, [])

    account = [one for one in printed("rbac", "pxe", "--for=member") if one["kind"] == "ServiceAccount"]
    fleet.account("edge1", "importer", [*account, *printed("pxe", "rbac", "import")])
    file.write_text("\n".join([header, *rows]))
    done = fleet.cli("pxe", "import", file)
    assert done.returncode == 0, done.stderr
    assert "cluster=Cluster, code=Activation code" in done.stderr
    fleet.start()
    eventually(lambda: len(home.list(HOSTS)) == 20 and "m2_192.0.2.32.ipxe" in scripts(edge), timeout=240)
    assert scripts(home).keys() == {f"m{n}_192.0.2.{n + 20}.ipxe" for n in range(20)}
    assert all(f"{CODE}-home\n" in script for script in scripts(home).values())

    edge.create(manifest(NODE, "m0", ""))

    def stages():
        return {
            (one["cluster"], one["name"]): one["stage"]
            for one in json.loads(fleet.cli("pxe", "list", "-o", "json").stdout)
        }

    eventually(lambda: stages()["edge1", "m0"] == "NodeJoined")
    assert stages()["mgmt", "m0"] == "ServersStarting"
    assert not [one for one in generated(edge) if "m0" in one]
    assert "m0_192.0.2.20.ipxe" in scripts(home)

    visible = [client.list(kind) for client in (home, edge) for kind in (EVENT, PXE)]
    seen = (
        f"{visible}{fleet.installation.redis_dump()}{[one.output() for one in fleet.installation.processes]}"
    )
    assert "ipxe-files" in seen
    assert CODE not in seen
    assert base64.b64encode(CODE.encode()).decode() not in seen
