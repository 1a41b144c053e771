"""One test's installation of Wireloom: its own name, namespace and processes, on the servers it is given."""

import json
import os
import sys
import time
import uuid
from contextlib import suppress

from support import forked
from support.api import NAMESPACE, SECRET, Api

from wireloom import WireloomError
from wireloom.local import wait_until
from wireloom.settings import Settings
from wireloom.store import Store
from wireloom.store.cache.compression import unpack

WIRELOOM = [sys.executable, "-m", "wireloom"]
_SLOWEST_MACHINE = 3  # timeouts are written for a quick one, and only a failing test uses them up


def eventually(check, what=None, timeout=30):
    """The longer it has waited, the less often it asks, since asking slows what it waits for."""

    def check_or_rest():
        if not (result := check()):
            time.sleep(min((time.monotonic() - began) / 10, 0.7))
        return result

    began, what = time.monotonic(), what or f"the check at line {check.__code__.co_firstlineno}"
    return wait_until(check_or_rest, timeout=timeout * _SLOWEST_MACHINE, what=what)


class Installation:
    """`installation["edge1"]` is that cluster's Api. Each has `namespace`, which at home holds Secrets."""

    def __init__(self, servers, redis_url, folder):
        self.name = self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self.servers = dict(servers) if isinstance(servers, dict) else {one.name: one for one in servers}
        self.folder = folder
        self.store = Store(redis_url, self.name)
        self.processes = []
        self.quiet = False  # do not print the processes' logs at the end
        self.options = {
            "redis": redis_url,
            "installation": self.name,
            "kubeconfig": str(self.servers["mgmt"].kubeconfig),
            "secret_namespace": self.namespace,
        }
        self._apis = {name: Api(server, self.namespace) for name, server in self.servers.items()}

    def __enter__(self):
        for api in self._apis.values():
            api.create(NAMESPACE, self.namespace)
        self.store.queue.open_now()
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            if not self.quiet:  # pytest shows this if the test failed
                print(f"--- {process.name}\n{process.output()[-20_000:]}")
        for api in self._apis.values():
            with suppress(WireloomError):  # the test may have stopped its server
                api.clean()
        with suppress(WireloomError), self.store.connection.commands() as redis:
            for key in redis.scan_iter(f"{self.name}:*", count=1000):
                redis.unlink(key)
        self.store.connection.close()

    def __getitem__(self, cluster):
        return self._apis[cluster]

    def settings(self, **options):
        return Settings(**self.options | options)

    def environment(self, **options):
        """Operators under test find their namespace in TEST_NAMESPACE, and a folder in TEST_FOLDER."""
        ours = {f"WIRELOOM_{name.upper()}": str(value) for name, value in (self.options | options).items()}
        return {**os.environ, **ours, "TEST_NAMESPACE": self.namespace, "TEST_FOLDER": str(self.folder)}

    def start(self, command, *args, **options):
        name = f"{command}-{len(self.processes)}"
        log = self.folder / f"{name}.log"
        env = self.environment(**options)
        self.processes.append(forked.Forked(name, [command, *args], env=env, log=log, grace=30))
        return self.processes[-1]

    def start_all(self, *apps, workers=1, **options):
        """Returns once every process has announced itself."""
        roles = ["watcher", "scheduler", *["worker"] * workers]
        started = [self.start(role, *apps, **options) for role in roles]
        self.wait_alive(*started)
        return started

    def wait_alive(self, *processes):
        def announced():
            assert all(process.running for process in processes), "a process ended as it started"
            return {process.pid for process in processes} <= {
                one.pid for one in self.store.heartbeats.alive()
            }

        eventually(announced, "the processes to start", timeout=60)

    def cli(self, *args, **options):
        return forked.run(*args, env=self.environment(**options))

    def cli_json(self, *args):
        done = self.cli(*args, "-o", "json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def register(self, cluster, *, labels=None, user="admin"):
        data = {"value": self.servers[cluster].kubeconfig_for(user)}
        return self["mgmt"].create(
            SECRET, f"{cluster}-kubeconfig", metadata={"labels": labels}, stringData=data
        )

    def wait_ready(self, *clusters):
        def ready():
            health = self.store.registry.health()
            states = [state for cluster in clusters for state in self.store.caches.states(cluster)]
            return all(cluster in health and health[cluster].ready for cluster in clusters) and all(
                state.status != "syncing" for state in states
            )

        eventually(ready, f"{', '.join(clusters)} to be ready")

    def redis_dump(self):
        """Every key and value of the installation, as one text."""
        parts = []
        with self.store.connection.commands() as redis:
            readers = {
                b"string": redis.get,
                b"hash": lambda key: {name: unpack(value) for name, value in redis.hgetall(key).items()},
                b"set": redis.smembers,
                b"zset": lambda key: redis.zrange(key, 0, -1),
                b"list": lambda key: redis.lrange(key, 0, -1),
                b"none": lambda key: "",
            }
            for key in redis.scan_iter(f"{self.name}:*", count=1000):
                parts.append(f"{key!r} {readers[redis.type(key)](key)!r}")
        return "\n".join(parts)
