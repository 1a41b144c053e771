"""The operator and its agents as they are deployed, under the printed roles, on hosts with real Pods."""

import os
import sys
from contextlib import ExitStack, contextmanager

from support.api import POD
from support.deployed import Deployed, manifest, printed
from support.installation import WIRELOOM, eventually
from support.wiring.objects import LINK, PORT, VNI_CLAIM, WIRING, condition, link

from wireloom.local import Node, Process

HOSTS = {"h1": "mgmt", "h2": "mgmt", "h3": "edge1"}


class Lab(Deployed):
    def __init__(self, stack, folder, *more_apps, hosts=HOSTS):
        super().__init__(stack, folder, "wiring", *more_apps)
        self.homes, self.agents, self.secret = {}, {}, self.secrets["edge1"]
        for cluster in self.clients:
            self.account(cluster, f"{cluster}-agent", printed("wiring", "manifests", "--image=none"))
        self.start()
        self.hosts = {name: stack.enter_context(Node(self.servers[HOSTS[name]], name)) for name in hosts}
        for name, host in self.hosts.items():
            if name != "h1":
                host.connect(self.hosts["h1"])
            self.start_agent(name)

    def start_agent(self, name, release=None):
        """Replaces the host's agent with today's, or with that of `release`."""
        if name in self.agents:
            self.agents[name].kill()
        host, env = self.hosts[name], os.environ | ({"PYTHONPATH": str(release.site)} if release else {})
        program = [sys.executable, release.site / "bin/wireloom"] if release else WIRELOOM
        underlay = "lan" if name == "h2" else host.address
        flags = f"--host={name}", f"--underlay={underlay}", f"--kubeconfig={self.folder}/{HOSTS[name]}-agent"
        command = [*host.entering, *program, "wiring", "agent", *flags]
        self.agents[name] = Process(name, command, env=env, log=self.folder / f"agent-{name}.log")
        self.stack.callback(self.agents[name].kill)

    def start_pods(self, hosts, **spec):
        container = {
            "name": "main",
            "image": Node.image,
            "imagePullPolicy": "Never",
            "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        }
        for name, host in hosts.items():
            self.homes[name] = host
            placed = {"nodeName": host, "containers": [container], "terminationGracePeriodSeconds": 0}
            self.client_of(name).create(manifest(POD, name, annotations=WIRING, spec=placed | spec))
        eventually(lambda: all(self.pod(name)["status"]["phase"] == "Running" for name in hosts), timeout=90)

    def client_of(self, pod):
        return self.clients[HOSTS[self.homes[pod]]]

    def pod(self, name):
        return self.client_of(name).get(POD, name, namespace="default")

    def sh(self, pod, script, *, check=True):
        done = self.client_of(pod).exec(self.pod(pod), ["sh", "-c", script], check=False, timeout=60)
        assert not (check and done.returncode), done
        return done.stdout.decode().strip()

    @contextmanager
    def python(self, pod, script):
        """The machine's Python in the Pod's network, for what busybox cannot do."""
        host = self.hosts[self.homes[pod]]
        namespaces = host.run("sh", "-c", "ls /run/netns/*").split()
        address = self.pod(pod)["status"]["podIP"]
        [namespace] = (
            one
            for one in namespaces
            if f" {address}/" in host.run("nsenter", f"--net={one}", "ip", "address")
        )
        command = [*host.entering, "nsenter", f"--net={namespace}", sys.executable, "-u", "-c", script]
        (log := self.folder / f"python-{pod}").unlink(missing_ok=True)
        process = Process("python", command, log=log)
        try:
            yield process
        finally:
            process.kill()

    @contextmanager
    def dropping(self, host, match):
        """The host loses the packets that arrive and match these words of a u32 filter."""
        run = self.hosts[host].run
        run("tc", "qdisc", "add", "dev", "lan", "ingress")
        # Not every kernel has the action `drop`. The loopback device takes the frames for another host's.
        action = "mirred egress redirect dev lo"
        run(*f"tc filter add dev lan ingress protocol ip u32 match {match} action {action}".split())
        try:
            yield
        finally:
            run("tc", "qdisc", "delete", "dev", "lan", "ingress")

    @contextmanager
    def pinging(self, pod, address):
        """Fails if a packet is lost meanwhile."""
        self.ping(pod, address)
        self.sh(pod, f"ping -i 0.05 {address} >/tmp/ping 2>&1 & echo $! >/tmp/pid")
        yield
        replies = self.sh(pod, "kill -INT $(cat /tmp/pid); grep -o 'seq=[0-9]*' /tmp/ping").split()
        assert len(replies) > 20
        assert replies == [f"seq={number}" for number in range(len(replies))]
        self.ping(pod, address)

    def download(self, pod, server, address):
        """Fails unless a large file crosses the wire whole, by TCP."""
        self.sh(
            server, "test -e /tmp/data || { head -c 4000000 /dev/urandom >/tmp/data; httpd -p 8080 -h /tmp; }"
        )
        assert self.sh(pod, f"wget -qO- http://{address}:8080/data | md5sum") == self.sh(
            server, "md5sum </tmp/data"
        )

    def indexes(self, pattern="[wp]*"):
        """Of each host's devices, which get new ones when they are made anew."""
        script = f"cat /sys/class/net/{pattern}/ifindex 2>/dev/null || true"
        return {name: set(host.run("sh", "-c", script).split()) for name, host in self.hosts.items()}

    def wire(self, name, *ends, **spec):
        self.home.create(link(name, *ends, **spec))
        self.wait_wired(name)
        return self.home.get(LINK, name, namespace="default")

    def wait_wired(self, name):
        eventually(lambda: condition(self.home, name).status, f"Link {name} to be wired", timeout=60)

    def wait_told(self, name, text):
        eventually(lambda: text in condition(self.home, name).message, f"Link {name} to say {text!r}")

    def status(self, name):
        return self.home.get(LINK, name, namespace="default")["status"]

    def interface_ids(self, name):
        return [one["interfaceId"] for one in self.status(name)["ends"]]

    def address(self, subnet, *ends):
        for number, one in enumerate(ends, 1):
            pod, _, interface = one.partition(":")
            self.sh(pod, f"ip address replace {subnet}.{number}/24 dev {interface}")

    def ping(self, pod, address, options=""):
        """One packet, which is never sent again: for a wire that must already work."""
        self.sh(pod, f"ping -c 1 -w 20 {options} {address}")

    def reaches(self, pod, address):
        return "1 packets received" in self.sh(pod, f"ping -c 1 -W 1 {address}", check=False)

    def devices(self, *hosts):
        listings = (self.hosts[name].run("ls", "/sys/class/net") for name in hosts or self.hosts)
        return [
            name for listing in listings for name in listing.split() if name.startswith(("wire-", "wtun-"))
        ]

    def leftovers(self):
        ports = [port for client in self.clients.values() for port in client.list(PORT)]
        tunnels = [host.run("ip", "link", "show", "type", "vxlan") for host in self.hosts.values()]
        return self.home.list(VNI_CLAIM) + ports + self.devices() + list(filter(None, tunnels))

    def unwire_all(self):
        for obj in self.home.list(LINK):
            self.home.delete(obj)
        eventually(lambda: not (self.home.list(LINK) or self.leftovers()), "nothing to be left", timeout=120)


@contextmanager
def running(folder):
    with ExitStack() as stack:
        yield Lab(stack, folder)
