"""`wireloom flower` in an installation, and requests to it."""

import re

import urllib3
from support.installation import eventually


class Flower:
    def __init__(self, installation, **options):
        self.process = installation.start("flower", **{"port": 0} | options)
        started = eventually(
            lambda: re.search(r"Flower is at (\S+)(.*)\n", self.process.output()), timeout=60
        )
        self.url, self.hint = started.groups()
        self.login = options.get("basic_auth") or ":".join(
            re.findall(r"(?:user|password) ([\w-]+)", self.hint)
        )

    def ask(self, path, *, method="GET", login=None, **query):
        headers = urllib3.make_headers(basic_auth=(self.login if login is None else login) or None)
        return urllib3.request(method, self.url + path, fields=query, headers=headers, timeout=20)

    def wait_for_a_worker(self):
        """Flower misses the tasks that run before it listens, and waits only a second for replies."""
        eventually(lambda: self.ask("/api/workers", status="true").json(), "Flower to hear a worker")
        eventually(lambda: b'"stats"' in self.ask("/api/workers", refresh="true").data, "a worker to reply")

    def finished_tasks(self, key):
        tasks = self.ask("/api/tasks", search=str(key)).json().values()
        return [task for task in tasks if task["state"] in ("SUCCESS", "FAILURE")]
