"""What makes Services work on local nodes: cluster DNS, the service proxy, and routes between Pods."""

from unittest import mock

from wireloom.local import Process
from wireloom.local.node import config
from wireloom.local.servers import programs

DNS = "10.96.0.10"  # on each node's own loopback
KUBECONFIG = f"{config.FOLDER}/kubeconfig"


def kubelets_use_dns():
    """For the nodes that start within it. Until `start_dns`, their Pods resolve nothing."""
    plain, more = config.kubelet, {"clusterDNS": [DNS], "clusterDomain": "cluster.local"}
    return mock.patch.object(config, "kubelet", lambda *given: plain(*given) | more)


def start_dns(stack, node):
    node.run("ip", "address", "add", f"{DNS}/32", "dev", "lo")
    corefile = f". {{\n bind {DNS}\n kubernetes cluster.local {{\n kubeconfig {KUBECONFIG}\n }}\n}}\n"
    node.run("sh", "-c", 'printf %s "$0" >/run/Corefile', corefile)
    _start(stack, node, "coredns", "-conf=/run/Corefile")


def start_proxy(stack, node):
    untuned = "--conntrack-max-per-core=0", "--oom-score-adj=0", "--iptables-localhost-nodeports=false"
    timeouts = "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"
    flags = f"--kubeconfig={KUBECONFIG}", f"--hostname-override={node.name}", *untuned, *timeouts
    _start(stack, node, "kube-proxy", *flags)


def route_pods_between(*nodes):
    for near, far in nodes, reversed(nodes):
        near.run("ip", "route", "add", f"10.244.{far.address.rpartition('.')[2]}.0/24", "via", far.address)


def _start(stack, node, program, *flags):
    command = [*node.entering, programs.find(program), *flags]
    stack.enter_context(Process(program, command, log=node.folder / f"{program}.log", grace=0))
