"""The operator in its own processes, over two clusters, and its program among real routers."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.deployed import deployed, printed
from support.installation import WIRELOOM, eventually
from support.system.networks import Network, confined, needs_namespaces
from wireloom.operators.bgp.decisions.jobs import job_for
from wireloom.operators.bgp.settings import Settings

from .racks import CALICO, DISCOVERY, JOB, NAMESPACE, PEER, RESULT, end, jobs, node, peers, racks

FLAGS = "--bgp-traceroute-target=198.51.100.1", "--traceroute-count=24", "--bgp-neighbor-count=2"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with deployed(
        tmp_path_factory.mktemp("bgp"), "bgp", "--bgp-remote-as=65001", *FLAGS, crds=CALICO
    ) as fleet:
        fleet.start()
        yield fleet


@pytest.fixture(scope="module")
def host(fleet):
    """With two routers on equal-cost routes, each of which has the targets' network behind it."""
    host, beyond = Network(fleet.stack), Network(fleet.stack)
    host.routers = [Network(fleet.stack) for _ in range(2)]
    for number, router in enumerate(host.routers, 1):
        host.connect(f"up{number}", f"10.0.{number}.2/24", router, "to-host", f"10.0.{number}.1/24")
        router.connect("to-rest", "198.51.100.254/24", beyond, f"in{number}", f"198.51.100.{number}/24")
        router.sh("cd /proc/sys/net/ipv4", "echo 1 >ip_forward", "echo 0 >icmp_ratemask")
    host.sh("ip route add 198.51.100.0/24 nexthop via 10.0.1.1 nexthop via 10.0.2.1")
    host.let_reach(fleet.servers["edge1"].port)
    login = fleet.account("edge1", "job", printed("bgp", "manifests"))

    [container] = job_for(Settings(), "any", attempt=1, replaces="")["spec"]["template"]["spec"]["containers"]

    def run(*command):
        words = [*host.entering, *confined(container), *WIRELOOM, *command[1:], f"--kubeconfig={login}"]
        return subprocess.run(words, capture_output=True, text=True, timeout=90)

    host.run = run
    return host


def command_of(job):
    [container] = job["spec"]["template"]["spec"]["containers"]
    return [*container["command"], *container["args"]]


@needs_namespaces
def test_the_jobs_own_command_finds_both_routers_and_again_when_one_is_replaced(fleet, host):
    edge = fleet["edge1"]

    def discover():
        job = eventually(lambda: jobs(edge).get("Rack_1"), timeout=60)
        done = host.run(*command_of(job))
        assert done.returncode == 0, done.stderr
        end(edge, job)
        eventually(lambda: racks(edge) == {"Rack_1": True})
        return sorted(spec["peerIP"] for spec in peers(edge).values())

    edge.create(node("n1", "Rack_1"))
    assert discover() == ["10.0.1.1", "10.0.2.1"]
    assert [spec["sourceAddress"] for spec in peers(edge).values()] == ["None", "None"]
    assert (peers(fleet.home), jobs(fleet.home)) == ({}, {})

    host.routers[1].sh("ip address flush dev to-host", "ip address add 10.0.2.9/24 dev to-host")
    host.sh("ip route replace 198.51.100.0/24 nexthop via 10.0.1.1 nexthop via 10.0.2.9")
    for peer in edge.list(PEER):
        edge.delete(peer)
    eventually(lambda: len(peers(edge)) == 2)
    old = jobs(edge)["Rack_1"]["metadata"]["uid"]
    for obj in (*edge.list(RESULT), *edge.list(DISCOVERY)):
        edge.delete(obj)
    eventually(lambda: [job for job in edge.list(JOB) if job["metadata"]["uid"] != old])
    assert discover() == ["10.0.1.1", "10.0.2.9"]


@needs_namespaces
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--bgp-neighbor-count=3"], "3 routers must answer: found 10.0."),
        (["--bgp-traceroute-target=10.0.1.1", "--traceroute-count=1"], "found none"),  # an echo reply
        (["--bgp-traceroute-target=203.0.113.1", "--traceroute-count=1"], "found none"),  # unreachable
        (["--bgp-traceroute-target=192.0.2.1"], "Network is unreachable"),
        (["--namespace=default"], "forbidden"),
        (["--traceroute-count=257"], "--traceroute-count"),
    ],
)
def test_the_program_fails_unless_it_has_stored_routers(fleet, host, flags, cause):
    host.sh("ip route replace 203.0.113.0/24 via 10.0.1.1")
    done = host.run("wireloom", "bgp", "discover", "--node-topology-value=other", FLAGS[0], *flags)
    assert done.returncode != 0
    assert cause in done.stderr
    assert fleet["edge1"].get(RESULT, "other", namespace=NAMESPACE) is None


@pytest.mark.system
def test_1000_nodes_in_50_racks_get_50_jobs_and_heartbeats_write_nothing(fleet):
    home, nodes = fleet.home, [node(f"n{number}", f"r{number % 50}") for number in range(1000)]

    def is_quiet():
        return not [
            row for row in fleet.installation.cli_json("queue", "list") if row["state"] != "scheduled"
        ]

    discovery = eventually(lambda: home.get(DISCOVERY, "default", namespace=NAMESPACE), timeout=60)
    fleet.operator.stop()  # so that it meets the cluster as it would at its first start
    home.delete(discovery)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(home.create, nodes))
    fleet.start()
    eventually(lambda: len(racks(home)) == 50, timeout=180)
    eventually(lambda: is_quiet() and len(home.list(JOB)) >= 50, timeout=180)
    before = home.list(JOB), home.list(DISCOVERY)
    assert len(before[0]) == len(racks(home)) == 50

    for one in nodes[:50]:
        home.patch_status(one, {"nodeInfo": {"bootID": "2"}})
    eventually(lambda: fleet.installation.cli_json("get", "node", "n49")[0]["status"]["nodeInfo"]["bootID"])
    eventually(is_quiet, timeout=120)
    assert (home.list(JOB), home.list(DISCOVERY)) == before
