"""Real servers on this machine, for tests, the demo and `wireloom run`.

`servers` has etcd, kube-apiserver and Redis, and `node` a kubelet that runs Pods. Each is a context manager.
They run on `process`, which sees that no process, folder or cgroup outlives the program that made it.
"""

from .local_fleet import LocalFleet
from .node.node import Node
from .ports import free_port
from .process.process import Process
from .servers.apiserver import ApiServer
from .servers.etcd import Etcd
from .servers.programs import cache_folder, find
from .servers.redis_server import RedisServer
from .waiting import wait_until

__all__ = [
    "ApiServer",
    "Etcd",
    "LocalFleet",
    "Node",
    "Process",
    "RedisServer",
    "cache_folder",
    "find",
    "free_port",
    "wait_until",
]
