"""The first release's own code beside today's, and what it leaves in the clusters."""

import base64
import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor

from support.api import CONFIG_MAP, ROOT, SECRET, WIDGET
from support.installation import eventually
from support.stamps import leases
from support.system.programs import needs

from wireloom.store.inspect.reports import Reports

pytestmark = needs("git")

APP = ROOT / "tests/apps/two_releases.py"
ROLES = "watcher", "scheduler", "worker"
SMALL = {"concurrency": 2}


class Widgets:
    """Three at home, which also have children in edge1, and three in edge1."""

    def __init__(self, installation):
        self._installation = installation
        self._sizes = itertools.count(2)
        self.size = 1
        self.places = [(installation[name], f"{name}-{n}") for name in ("mgmt", "edge1") for n in range(3)]
        for api, name in self.places:
            api.widget(name)

    def edit(self):
        self.size = next(self._sizes)
        for api, name in self.places:
            api.patch(WIDGET, name, {"spec": {"size": self.size}})

    def wait_mirrored(self):
        """The key that only the last size had must be gone too, so each release owns the other's fields."""
        data = {"size": str(self.size), f"only-{self.size}": "yes"}
        remote = [
            (self._installation["edge1"], f"{name}-remote") for _, name in self.places if "mgmt" in name
        ]

        def is_done(api, name):
            widget, secret = api.get(WIDGET, name), api.get(SECRET, name)
            is_seen = widget.get("status") == {"observedGeneration": widget["metadata"]["generation"]}
            return is_seen and secret and base64.b64decode(secret["data"]["size"]).decode() == data["size"]

        def mirrored():
            children = (api.get(CONFIG_MAP, name) or {} for api, name in [*self.places, *remote])
            return all(one.get("data") == data for one in children) and all(
                itertools.starmap(is_done, self.places)
            )

        eventually(mirrored, f"every child to have size {self.size}")

    def edit_until_run_by(self, *sites):
        """Each edit must arrive before the next is made, which would make up for a lost one."""
        wanted, seen = {(api.server.name, str(site)) for api, _ in self.places for site in sites}, set()

        def have_run():
            self.edit()
            self.wait_mirrored()
            runs = notes(self._installation, f"size-{self.size}")
            seen.update((name.partition("-")[0], site) for name, site in runs)
            return seen >= wanted

        eventually(have_run, f"runs by {wanted}")


def notes(installation, event):
    file = installation.folder / "notes"
    lines = (line.split(" ", 2) for line in (file.read_text() if file.exists() else "").split("\n")[:-1])
    return [(name, site) for what, name, site in lines if what == event]


def start_released(release, installation):
    installation.register("edge1")
    processes = {role: release.start(installation, role, APP, **SMALL) for role in ROLES}
    installation.wait_alive(*processes.values())
    widgets = Widgets(installation)
    widgets.wait_mirrored()
    assert {site for _, site in notes(installation, "size-1")} == {str(release.site)}
    return processes, widgets


def stop(*processes):
    assert all(process.running for process in processes)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda process: process.stop(), processes))
    assert [process.returncode for process in processes] == [0] * len(processes)


def assert_no_crash(installation):
    for process in installation.processes:
        crashes = re.findall(r'.*(?:Traceback|"level":"(?:error|critical)").*', process.output())
        assert not crashes, process.name


def test_both_run_on_one_redis_and_the_old_processes_stop_with_no_edit_lost(release, installation, home):
    old, widgets = start_released(release, installation)
    store, both = installation.store, (release.site, ROOT)
    home.widget("broken")

    def watchers_with_a_cluster():
        pids = {one.id: one.pid for one in store.heartbeats.alive()}
        return {pids.get(lease.watcher) for lease in store.locks.exchange().locks.values()}

    # Each watcher feeds both workers, first through the old scheduler alone.
    new = {role: installation.start(role, APP, **SMALL) for role in ("watcher", "worker")}
    installation.wait_alive(*new.values())
    eventually(lambda: watchers_with_a_cluster() == {old["watcher"].pid, new["watcher"].pid})
    widgets.edit_until_run_by(*both)
    installation.wait_alive(installation.start("scheduler"))
    widgets.edit_until_run_by(*both)

    for ask in (
        lambda *args: json.loads(release.cli(installation, *args, "-o", "json")),
        installation.cli_json,
    ):
        assert len([one for one in ask("status") if one.get("role")]) == 6
        assert "it never works" in str(ask("queue", "list"))

    stop(old["scheduler"])
    widgets.edit_until_run_by(*both)
    # The watcher goes before the worker, whose going queues every key and would hide a lost edit.
    for role in "watcher", "worker":
        with ThreadPoolExecutor() as pool:
            stopping = pool.submit(stop, old[role])
            widgets.edit()
            while not stopping.done():
                widgets.edit()
            stopping.result()
        widgets.wait_mirrored()
    widgets.edit_until_run_by(ROOT)

    eventually(lambda: [item.key.name for item in Reports(store.connection).last_failures()] == ["broken"])
    assert not notes(installation, "cleaned")
    assert_no_crash(installation)


def test_what_the_release_stored_in_the_clusters_opens_without_its_redis(release, installation, home):
    old, widgets = start_released(release, installation)
    edge = installation["edge1"]
    release.cli(installation, "pause", "--controller", "resting", "--reason", "maintenance")
    stop(*old.values())
    with installation.store.connection.commands() as redis:
        redis.unlink(*redis.scan_iter(f"{installation.name}:*"))
    installation.store.queue.open_now()
    _, doomed = widgets.places.pop(0)
    home.delete(WIDGET, doomed)

    def stored():
        children = [api.get(CONFIG_MAP, name) for api, name in widgets.places]
        others = [edge.get(CONFIG_MAP, "mgmt-1-remote"), home.get(SECRET, "edge1-kubeconfig")]
        marks = [api.get(WIDGET, name)["metadata"]["finalizers"] for api, name in widgets.places]
        return children, others, marks, sorted(leases(installation))

    def ran_today(event):
        return {name for name, site in notes(installation, event) if site == str(ROOT)}

    before, names = stored(), {name for _, name in widgets.places}
    assert edge.get(CONFIG_MAP, f"{doomed}-remote")
    installation.start_all(APP, **SMALL)

    # The old finalizers and owner marks lead to the clean-up and to the remote child.
    eventually(lambda: not home.get(WIDGET, doomed), "the deleted owner to go")
    assert ran_today("cleaned") == {doomed}
    assert not edge.get(CONFIG_MAP, f"{doomed}-remote")

    eventually(lambda: ran_today("size-1") == names, "every other key to run")
    assert stored() == before
    edge.delete(CONFIG_MAP, "mgmt-1-remote")
    widgets.wait_mirrored()
    widgets.edit_until_run_by(ROOT)

    assert sorted(home.get(SECRET, "mgmt-1")["data"]) == [f"only-{widgets.size}", "size"]
    assert "maintenance" in str(installation.cli_json("status"))
    assert not ran_today("rested")
    assert installation.cli("resume", "--controller", "resting").returncode == 0
    eventually(lambda: ran_today("rested") >= names, "the paused controller to run")

    home.delete(SECRET, "edge1-kubeconfig")
    eventually(lambda: not home.get(SECRET, "edge1-kubeconfig"), "the kubeconfig Secret to be released")
    assert_no_crash(installation)
