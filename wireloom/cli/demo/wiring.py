"""`wireloom demo --wiring`: two clusters with a real node each, and wires between their Pods."""

import importlib.util
import subprocess
from collections.abc import Callable

import yaml

from ...client.direct import Client
from ...local import Node
from ...model.errors import WireloomError
from ...model.kinds import Kind
from ...model.objects import Object
from ...model.typed.conditions import Condition
from .environment import HOME, WIRELOOM, Demo
from .steps import STEP_TIMEOUT

MEMBER = "edge1"
_TOPOLOGY = "default"
_PODS = {"spine": HOME, "leaf1": HOME, "leaf2": MEMBER}
_POD, _LINK = Kind("v1", "Pod"), Kind("inv.nephio.org/v1alpha1", "Link")


def check_machine() -> None:
    libraries = [name for name in ("grpc", "pyroute2") if not importlib.util.find_spec(name)]
    if missing := Node.missing() + ["`pip install 'wireloom[wiring]'`"] * bool(libraries):
        raise WireloomError(f"the wiring demo needs {', '.join(missing)}")


class WiringDemo(Demo):
    """Two clusters with a node each. The methods that return text are steps, and say what they saw."""

    def __init__(self) -> None:
        super().__init__()
        self.clients: dict[str, Client] = {}
        self.nodes: dict[str, Node] = {}

    def start_clusters(self) -> str:
        for cluster in self._start_clusters(HOME, MEMBER):
            self.clients[cluster.name] = self._cleanup.enter_context(Client(cluster.kubeconfig))
            self.nodes[cluster.name] = self._cleanup.enter_context(
                Node(cluster.server, f"{cluster.name}-host")
            )
        self.nodes[HOME].connect(self.nodes[MEMBER])
        return f"{HOME} and {MEMBER} each have a kubelet and containerd, on a network with no route out"

    def start_operator(self) -> str:
        crds = list(yaml.safe_load_all(self._printed("crds", "wiring")))
        for client in self.clients.values():
            for crd in crds:
                client.apply(crd)
            self._wait_until_served(client, crds)
        self.clusters[HOME].register(self.clusters[MEMBER])
        self._start("operator", "run", "wiring", grace=30)  # if killed, it could not wait for its forks
        for name, node in self.nodes.items():
            flags = f"--host={node.name}", "--underlay=lan", f"--kubeconfig={self.clusters[name].kubeconfig}"
            self._start(f"agent-{name}", "wiring", "agent", *flags, within=node.entering)
        return "the operator is at home, and each host has an agent"

    def start_pods(self) -> str:
        def all_run() -> bool:
            return all(self._pod(name)["status"]["phase"] == "Running" for name in _PODS)

        for name, cluster in _PODS.items():
            metadata = {"name": name, "namespace": _TOPOLOGY, "annotations": {"nephio.org/wiring": "true"}}
            container = {
                "name": "main",
                "image": Node.image,
                "imagePullPolicy": "Never",
                "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
            }
            spec = {"nodeName": self.nodes[cluster].name, "containers": [container]}
            self.clients[cluster].create(
                {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            )
        self.wait(all_run, "the Pods to run", STEP_TIMEOUT)
        return ", ".join(f"{name} runs in {cluster}" for name, cluster in _PODS.items())

    def link(self, leaf: str) -> str:
        def wired() -> Condition:
            return Condition.of(self.clients[HOME].get(_LINK, leaf, namespace=_TOPOLOGY) or {}, "Wired")

        ends = [
            {"topology": _TOPOLOGY, "nodeName": pod, "interfaceName": f"to-{other}"}
            for pod, other in (("spine", leaf), (leaf, "spine"))
        ]
        metadata = {"name": leaf, "namespace": _TOPOLOGY}
        link = {
            "apiVersion": _LINK.api_version,
            "kind": "Link",
            "metadata": metadata,
            "spec": {"endpoints": ends},
        }
        self.clients[HOME].create(link)
        try:
            self.wait(lambda: wired().status, "the Link to be wired", STEP_TIMEOUT)
        except WireloomError as error:
            raise WireloomError(f"{error}: {wired().message}") from None
        return wired().message

    def ping(self, leaf: str, subnet: str) -> str:
        self._exec(leaf, f"ip address add {subnet}.2/30 dev to-spine")
        self._exec("spine", f"ip address add {subnet}.1/30 dev to-{leaf}")
        summary = self._exec("spine", f"ping -q -c 3 -i 0.2 -w 20 {subnet}.2")
        return next(line for line in summary.splitlines() if "received" in line)

    def suggestions(self) -> str:
        home = self.clusters[HOME].kubeconfig
        commands = [
            f"wireloom wiring list --kubeconfig {home}",
            f"wireloom wiring graph --kubeconfig {home} > wires.svg",
            f"kubectl --kubeconfig {home} get links",
            f"kubectl --kubeconfig {self.clusters[MEMBER].kubeconfig} exec leaf2 -- ip link",
        ]
        return "\n  ".join(["\nIn another shell, as root:", *commands])

    def _wait_until_served(self, client: Client, crds: list[Object]) -> None:
        specs = [crd["spec"] for crd in crds]
        kinds = [Kind(f"{one['group']}/{one['versions'][0]['name']}", one["names"]["kind"]) for one in specs]
        self.wait(lambda: all(map(client.has, kinds)), "the CRDs to be served")

    def _pod(self, name: str) -> Object:
        if not (pod := self.clients[_PODS[name]].get(_POD, name, namespace=_TOPOLOGY)):
            raise WireloomError(f"the Pod {name} has gone")
        return pod

    def _exec(self, name: str, command: str) -> str:
        done = self.clients[_PODS[name]].exec(self._pod(name), command.split(), check=False)
        if done.returncode:
            raise WireloomError(
                f"`{command}` failed in {name}: {(done.stdout + done.stderr).decode().strip()}"
            )
        return done.stdout.decode()

    def _printed(self, *arguments: str) -> str:
        done = subprocess.run(
            [*WIRELOOM, *arguments], env=self._environment(), capture_output=True, text=True
        )
        if done.returncode:
            raise WireloomError(done.stderr.strip())
        return done.stdout


STEPS: dict[str, Callable[[WiringDemo], str]] = {
    "Start two clusters": WiringDemo.start_clusters,
    "Start the wiring operator and its agents": WiringDemo.start_operator,
    "Run three Pods that are annotated for wiring": WiringDemo.start_pods,
    "Link spine to leaf1, on the same host": lambda demo: demo.link("leaf1"),
    "Ping leaf1": lambda demo: demo.ping("leaf1", "10.0.1"),
    "Link spine to leaf2, in the other cluster": lambda demo: demo.link("leaf2"),
    "Ping leaf2": lambda demo: demo.ping("leaf2", "10.0.2"),
}
