"""A real Pod of a stand-in image, which the operator configures and the lab gateway logs in to."""

import asyncio
import subprocess
from contextlib import ExitStack, asynccontextmanager

import asyncssh
import pytest
from support.api import CONFIG_MAP, NAMESPACE, POD, SECRET
from support.deployed import deployed, events, manifest
from support.installation import eventually
from support.system import images
from support.system.pods import needs_node, start_control_plane
from support.system.programs import needs
from wireloom.operators.labs.client.nodes import Target
from wireloom.operators.labs.gateway import sessions
from wireloom.operators.labs.gateway.logins import User, access_method
from wireloom.operators.labs.topology.model import LOGIN_PREFIX

from wireloom.local import Node

from .device import CHECKPOINT
from .nodes import SRLINUX, phase

pytestmark = [needs_node, needs("bash", "dropbear", "ip", "ldd", "openssl")]

_SR_CLI = r"""#!/bin/bash
obey() {
    echo "$(id -un): $1" >>/var/cli/heard
    case $1 in
        source*) cat "${1#source }" >>/var/cli/heard ;;
        *generate-self-signed) printf -- '-----BEGIN %s-----own-----END X-----\n' 'PRIVATE KEY' CERTIFICATE ;;
        size) stty size </dev/tty ;;
        quit) exit 7 ;;
    esac
}
case $1 in
    -d | -ed) obey "$2" ;;
    --) shift; printf '%s' "$(id -un)"; printf ' <%s>' "$@" ;;
    -c) echo "$(id -un) over SSH <$2>" ;;
    -*) echo "an option: $1" ;;
    *) while printf -- '--{ running }--[  ]--\nA:srl# ' && read -r line; do obey "$line"; done ;;
esac
"""
# As on a real node, port 22 is open only in the management namespace. Port 2022 is for the port-forward.
_NETWORK_OS = """#!/bin/bash
set -e
mkdir -p /etc/opt/srlinux/devices /etc/dropbear /var/cli /run/netns /var/run
ln -s /run/netns /var/run/netns
touch /var/cli/heard && chmod 666 /var/cli/heard
printf '%s' "$FROM_SPEC $FROM_SECRET" >/tmp/env
/usr/bin/ip netns add srbase-mgmt
/usr/bin/ip -n srbase-mgmt link set lo up
/usr/bin/ip netns exec srbase-mgmt dropbear -R -E
echo 'loaded initial configuration' >/etc/opt/srlinux/devices/app_ephemeral.mgmt_server.ready_for_config
exec dropbear -R -F -E -p 2022
"""
_SUDO = '#!/bin/sh\nif [ "$1" = -E ]; then shift; exec "$@"; fi\nexec env -i PATH="$PATH" "$@"'


def image():
    hashed = subprocess.check_output(["openssl", "passwd", "-6", "NokiaSrl1!"], text=True).strip()
    users = "".join(
        f"{name}:{hashed}:{uid}:{uid}::/:/opt/srlinux/bin/sr_cli\n"
        for name, uid in (("admin", 1), ("guest", 2))
    )
    files = images.programs("bash", "dropbear", "ip") | {
        "/tini": '#!/bin/sh\nshift; exec "$@"',
        "/usr/bin/fixuid": '#!/bin/sh\nshift; exec "$@"',
        "/usr/bin/sudo": _SUDO,
        "/entrypoint.sh": '#!/bin/sh\nexec "$@"',
        "/opt/srlinux/bin/sr_linux": _NETWORK_OS,
        "/opt/srlinux/bin/sr_cli": _SR_CLI,
        "/etc/opt/srlinux/.keep": "",
        "/etc/shells": "/opt/srlinux/bin/sr_cli\n",
        "/etc/passwd": f"root:x:0:0::/:/bin/sh\n{users}",
    }
    return images.image(["ghcr.io/nokia/srlinux:latest"], files, links={"bin/bash": "/usr/bin/bash"})


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("srlinux")
        fleet = stack.enter_context(deployed(folder, "srlinux", clusters=["mgmt"]))
        home = fleet.home
        fleet.start(workers=1)
        host = stack.enter_context(Node(fleet.servers["mgmt"], "host"))
        start_control_plane(stack, fleet.servers["mgmt"])
        host.load(image())
        host.load(images.image(["ghcr.io/srl-labs/init-wait:latest"], Entrypoint=["true"]))
        home.create(manifest(NAMESPACE, "srlinux-controller", ""))
        home.create(
            manifest(SECRET, "srlinux-licenses", "srlinux-controller", stringData={"all.key": "paid"})
        )
        home.create(manifest(SECRET, "env", stringData={"FROM_SECRET": "$(SRLINUX) #2"}))
        home.create(manifest(CONFIG_MAP, "real-config", data={"config.cli": "set / system"}))
        config = {
            "config_data_present": True,
            "config_file": "config.cli",
            "config_path": "/opt/lab",
            "env": {"FROM_SPEC": "one", "FROM_SECRET": "$(FROM_SECRET)"},
        }
        spec = {"config": config, "constraints": {}, "model": "ixr-d3l"}
        home.create(manifest(CONFIG_MAP, "base", data={"tls": 'key "__TLS_KEY__" # $HOME'}))
        marks = {"srlinux.wireloom.io/env-from": "env", "srlinux.wireloom.io/defaults": "base"}
        home.create(manifest(SRLINUX, "real", annotations=marks, spec=spec))
        eventually(lambda: progress(fleet).endswith("done") or events(home, "ConfigPending"), timeout=90)
        yield fleet


def pod(fleet):
    return fleet.home.get(POD, "real", namespace="default")


def progress(fleet):
    return found["metadata"]["annotations"]["srlinux.wireloom.io/config"] if (found := pod(fleet)) else ""


def read(fleet, path):
    return fleet.home.exec(pod(fleet), ["cat", path]).stdout.decode()


def test_the_scripts_run_and_the_config_is_loaded_by_exec(fleet):
    assert (events(fleet.home, "ConfigPending"), events(fleet.home, "ConfigFailed")) == ([], [])
    eventually(lambda: phase(fleet.home, "real") == "loaded")
    heard = read(fleet, "/var/cli/heard")
    before, found, _ = heard.partition("admin: source /opt/lab/config.cli\nset / systemadmin: commit save\n")
    assert found
    assert 'key "-----BEGIN PRIVATE KEY-----own-----END X-----" # $HOME\nadmin: commit save\n' in before
    assert CHECKPOINT in heard
    assert read(fleet, "/etc/opt/srlinux/config.cli") == "set / system"
    assert read(fleet, "/opt/srlinux/etc/license.key") == "paid"
    marks = fleet.home.get(SRLINUX, "real", namespace="default")["metadata"]["annotations"]
    hardware = read(fleet, "/tmp/topology.yml")
    assert f"73\n  base_mac: 02:{marks['srlinux.wireloom.io/base-mac']}:00:00:00\n" in hardware


def test_variables_reach_the_node_and_those_of_a_secret_stay_out_of_redis(fleet):
    assert read(fleet, "/tmp/env") == "one $(SRLINUX) #2"
    assert "$(SRLINUX) #2" not in fleet.installation.redis_dump()


@asynccontextmanager
async def login(fleet, **labels):
    """Through the part of the gateway that comes after it has admitted the user."""
    given = {LOGIN_PREFIX + name: value for name, value in labels.items()} | {
        "clab-node-kind": "nokia_srlinux"
    }
    method, target = access_method(User.parse("nc_lab"), given), Target(fleet.home, pod(fleet), "real")

    class Open(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

    async def attend(session):
        status = 255
        try:
            status = await sessions.join(session, target, method)
        finally:
            session.exit(status)

    key = asyncssh.generate_private_key("ssh-ed25519")
    options = {"server_host_keys": [key], "process_factory": attend, "encoding": None, "line_editor": False}
    async with (
        asyncio.timeout(60),
        asyncssh.listen("127.0.0.1", 0, server_factory=Open, **options) as server,
        asyncssh.connect(
            "127.0.0.1", server.get_port(), known_hosts=None, client_keys=None, config=None
        ) as client,
    ):
        yield client


def ssh(fleet, line, **labels):
    async def run():
        async with login(fleet, **labels) as client:
            return (await client.run(line)).stdout.strip()

    return asyncio.run(run())


@pytest.mark.parametrize("line", ["show version | as json", "--help", "info 'a b' \"$HOME\"; `id`\nnext"])
def test_a_command_from_the_ssh_line_reaches_the_cli_as_one_text(fleet, line):
    assert ssh(fleet, line) == f"admin <{line}>"


def test_a_login_gets_the_cli_on_a_terminal(fleet):
    async def converse():
        async with login(fleet) as client:
            shell = await client.create_process(term_type="xterm", term_size=(100, 30))
            await shell.stdout.readuntil("A:srl# ")
            shell.stdin.write("size\n")
            await shell.stdout.readuntil("30 100")
            shell.stdin.write("quit\n")
            return (await shell.wait()).exit_status

    assert asyncio.run(converse()) == 7


def test_ssh_reaches_the_management_namespace_and_the_node_checks_the_password(fleet):
    assert ssh(fleet, "info", accessMethod="ssh") == "admin over SSH <info>"
    assert ssh(fleet, "info", sshUsername="guest") == "guest over SSH <info>"
    assert ssh(fleet, "info", sshUsername="guest", sshPassword="wrong") == ""


def test_on_request_the_config_goes_by_port_forward(fleet):
    def is_cached():
        store = fleet.installation.store
        pods = [one.cache for one in store.caches.states("mgmt") if one.kind == "v1/Pod"]
        return not any("0/loaded/done" in str(list(store.caches.objects("mgmt", cache))) for cache in pods)

    # A run that found the earlier Pod in the cache would write its progress back.
    assert fleet.installation.cli("pause", "--controller", "srlinux-config").returncode == 0
    eventually(lambda: not fleet.installation.cli_json("queue", "list", "--state", "running"))
    fleet.home.patch(pod(fleet), {"metadata": {"annotations": {"srlinux.wireloom.io/config": "0/pending"}}})
    eventually(is_cached)
    fleet.operator.stop()
    with fleet.installation.store.connection.commands() as redis:  # The operator remembers its progress too.
        redis.unlink(f"{fleet.installation.name}:v1:memos")
    fleet.words += ("--srlinux-reach=forward", "--srlinux-ssh-port=2022")
    assert fleet.installation.cli("resume", "--controller", "srlinux-config").returncode == 0
    fleet.start(workers=1)
    eventually(lambda: progress(fleet) == "0/loaded/done", timeout=60)
    assert "admin: enter candidate private\nadmin: source /opt/lab/config.cli" in read(
        fleet, "/var/cli/heard"
    )
