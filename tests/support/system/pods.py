"""Pods that really run."""

import pytest
from support.api import POD

from wireloom.local import Node, Process, wait_until
from wireloom.local.servers import programs

needs_node = pytest.mark.system(missing=Node.missing())


def start_control_plane(stack, server, *more_controllers):
    """A scheduler, and the controllers that make Pods, collect garbage and finish deleting namespaces."""
    common = [f"--kubeconfig={server.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    controllers = "deployment,replicaset,statefulset,daemonset,garbagecollector,namespace,nodelifecycle"
    more = {
        "kube-scheduler": [],
        "kube-controller-manager": [f"--controllers={','.join([controllers, *more_controllers])}"],
    }
    for name, flags in more.items():
        command = [programs.find(name), *common, *flags]
        stack.enter_context(Process(name, command, log=server.folder / f"{name}.log", grace=0))


def start_pod(api, node, name, **scripts):
    """A Pod with a container for each shell script, once they all run."""
    containers = [
        {"name": container, "image": node.image, "imagePullPolicy": "Never", "command": ["sh", "-c", script]}
        for container, script in (scripts or {"main": "exec sleep 9999"}).items()
    ]
    spec = {"nodeName": node.name, "containers": containers, "terminationGracePeriodSeconds": 0}
    api.create(POD, name, spec=spec)

    def running():
        pod = api.get(POD, name)
        return pod["status"]["phase"] == "Running" and pod

    return wait_until(running, timeout=60, what=f"Pod {name} to run")
