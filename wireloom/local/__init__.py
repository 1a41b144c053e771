"""Real servers on this machine, for tests, the demo and `wireloom run`."""

from .apiserver import ApiServer
from .etcd import Etcd
from .local_fleet import LocalFleet
from .node import Node
from .ports import free_port
from .process import Process
from .programs import cache_folder, find
from .redis_server import RedisServer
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
