"""Real API servers, Redis, and a process for each role."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api import CONFIG_MAP, EXAMPLE, WIDGET
from support.installation import eventually
from support.rig import requests_served, writes_served
from support.runs import RECORDING, is_idle, records

from wireloom import Key
from wireloom.store.work_items import WorkItem


def has_converged(api, name):
    widget, child = api.get(WIDGET, name), api.get(CONFIG_MAP, name)
    observed = widget.get("status", {}).get("observedGeneration") == widget["metadata"]["generation"]
    return observed and child and child["data"] == {"size": str(widget["spec"]["size"])}


def wait_until_cached(installation, obj):
    version = obj["metadata"]["resourceVersion"]
    caches = installation.store.caches
    eventually(
        lambda: any(
            one["metadata"]["resourceVersion"] == version
            for cache in caches.ids("mgmt")
            for one in caches.objects("mgmt", cache)
        )
    )


def test_the_example_over_a_fleet(installation):
    """Clusters join with no restart, a deleted child returns, and a settled fleet causes no writes."""
    installation.start_all(EXAMPLE, workers=2)
    apis = {cluster: installation[cluster] for cluster in ("mgmt", "edge1", "edge2")}
    for size, api in enumerate(apis.values()):
        api.widget("w", size)
    eventually(lambda: has_converged(apis["mgmt"], "w"))
    assert apis["edge1"].get(CONFIG_MAP, "w") is None

    installation.register("edge1")
    installation.register("edge2")
    eventually(lambda: all(has_converged(api, "w") for api in apis.values()))

    apis["edge2"].delete(CONFIG_MAP, "w")
    eventually(lambda: has_converged(apis["edge2"], "w"))

    eventually(
        lambda: all(
            api.get(CONFIG_MAP, "clustername", namespace="default") for api in list(apis.values())[1:]
        )
    )
    eventually(lambda: is_idle(installation))
    before, turn = [writes_served(api) for api in apis.values()], installation.store.queue.snapshot().turn
    work_items = [WorkItem("widget", Key(cluster, installation.namespace, "w")) for cluster in apis]
    installation.store.queue.wake(work_items, "backlog", cause="test")
    eventually(lambda: is_idle(installation))
    assert installation.store.queue.snapshot().turn == turn + 3
    assert [writes_served(api) for api in apis.values()] == before


def test_a_change_in_one_cluster_wakes_a_key_in_another_that_read_it(installation):
    installation.start_all(RECORDING)
    installation.register("edge1")
    installation.register("edge2")
    installation.wait_ready("edge1", "edge2")
    installation["edge1"].widget("w", annotations={"do": "read edge2"})
    eventually(lambda: records(installation, "end"))
    installation["edge2"].create(CONFIG_MAP, "w", data={"value": "news"})
    eventually(lambda: len(records(installation, "end")) == 2)
    assert [(one.cluster, one.seen) for one in records(installation, "end")] == [
        ("edge1", "None"),
        ("edge1", "news"),
    ]


@pytest.mark.system
def test_a_hundred_edits_during_a_run_give_one_more_run(installation, home):
    installation.start_all(RECORDING, workers=2)
    home.widget("w", 0, annotations={"do": "wait"})
    eventually(lambda: records(installation))
    for size in range(1, 101):
        last = home.patch(WIDGET, "w", {"spec": {"size": size}})
    wait_until_cached(installation, last)
    (installation.folder / "go").touch()
    eventually(lambda: is_idle(installation))
    runs = [(one.event, one.seen) for one in records(installation)]
    assert runs == [("start", "0"), ("end", "0"), ("start", "100"), ("end", "100")]


def test_three_workers_and_two_schedulers_share_the_work_and_no_key_runs_twice_at_once(installation, home):
    *_, one, two, three = installation.start_all(RECORDING, workers=3, concurrency=2)
    installation.wait_alive(installation.start("scheduler"))
    names = [f"w{number}" for number in range(12)]

    def keep_editing(name):
        home.widget(name, 0, annotations={"do": "work"})
        for size in range(1, 31):
            home.patch(WIDGET, name, {"spec": {"size": size}})

    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(keep_editing, names))
    eventually(lambda: {one.name for one in records(installation, "end") if one.seen == "30"} == set(names))
    eventually(lambda: is_idle(installation))
    for name in names:
        assert re.fullmatch("(startend)+", "".join(one.event for one in records(installation, name=name)))
    assert {int(record.worker) for record in records(installation)} == {one.pid, two.pid, three.pid}


def test_a_killed_watcher_is_replaced_with_no_relist(installation, home):
    first, *_ = installation.start_all(RECORDING)
    home.widget("w", 1)
    eventually(lambda: records(installation, "end"))
    installation.wait_ready("mgmt")
    second = installation.start("watcher", RECORDING, log_level="debug")
    installation.wait_alive(second)
    lists = requests_served(home, ["LIST"], ["widgets"])

    first.kill()
    home.patch(WIDGET, "w", {"spec": {"size": 2}})
    eventually(lambda: len(records(installation, "end")) == 2)
    assert requests_served(home, ["LIST"], ["widgets"]) == lists + 1  # the probe for a rewind
    assert "cluster taken" in second.output()
    assert '"listed"' in first.output()
    assert '"listed"' not in second.output()


def test_watchers_share_out_the_clusters(installation):
    def holders():
        return sorted(lease.watcher for lease in installation.store.locks.exchange().locks.values())

    installation.register("edge1")
    installation.register("edge2")
    watchers = [installation.start("watcher") for _ in range(3)]
    eventually(lambda: len(set(holders())) == 3)
    watchers[0].stop()
    assert watchers[0].returncode == 0
    eventually(lambda: len(holders()) == 3 and len(set(holders())) == 2)


@pytest.mark.parametrize(("pool", "threads"), [("prefork", 1), ("threads", 16)])
def test_a_slow_key_does_not_hold_its_batch(installation, home, pool, threads):
    home.widget("a-slow", annotations={"do": "wait"})
    for number in range(15):
        home.widget(f"quick{number}")
    installation.start_all(RECORDING, concurrency=2, pool=pool, threads=threads)
    eventually(lambda: len(records(installation, "end")) == 15)
    assert [one.event for one in records(installation, name="a-slow")] == ["start"]


@pytest.mark.parametrize(("options", "at_once"), [({"threads": 3}, 3), ({"test_limit": 1}, 1)])
def test_keys_of_one_task_wait_side_by_side_within_the_limits(installation, home, options, at_once):
    def running_and_waiting():
        snapshot = installation.store.queue.snapshot()
        return len(records(installation, "start")), sum(line.depth for line in snapshot.sub_queues)

    for number in range(6):
        home.widget(f"w{number}", annotations={"do": "wait"})
    installation.start_all(RECORDING, concurrency=1, **options)
    eventually(lambda: running_and_waiting() == (at_once, 6 - at_once))  # the rest have been handed back
    (installation.folder / "go").touch()
    eventually(lambda: len(records(installation, "end")) == 6)
    assert len(records(installation, "start")) == 6


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_a_hung_key_gives_its_slot_back(installation, home, pool):
    *_, worker = installation.start_all(RECORDING, concurrency=1, pool=pool, test_timeout=0.5)
    home.widget("hung", annotations={"do": "wait"})
    eventually(lambda: records(installation))
    home.widget("next")
    eventually(lambda: records(installation, "end", "next"))
    eventually(lambda: len(records(installation, "start", "hung")) > 1)
    assert "timed out after 0.5 s" in installation.redis_dump()
    assert "Traceback" not in worker.output()
    assert "exited with" not in worker.output()


def test_a_key_that_kills_its_process_backs_off_while_its_batch_goes_on(installation, home):
    home.widget("a-crash", annotations={"do": "crash"})
    for number in range(5):
        home.widget(f"quick{number}")
    *_, worker = installation.start_all(RECORDING, concurrency=1)
    eventually(lambda: len({one.name for one in records(installation, "end")}) == 5)
    eventually(lambda: "its process died" in installation.redis_dump())
    assert worker.running


def test_the_key_of_a_killed_worker_runs_on_another(installation, home):
    *_, first = installation.start_all(RECORDING)
    home.widget("w", annotations={"do": "wait"})
    eventually(lambda: records(installation))
    second = installation.start("worker", RECORDING)
    first.kill()
    (installation.folder / "go").touch()
    assert int(eventually(lambda: records(installation, "end"))[0].worker) == second.pid


def test_new_code_reaches_existing_objects(installation, home):
    *_, old = installation.start_all(RECORDING)
    home.widget("w")
    eventually(lambda: records(installation, "end"))
    installation.wait_alive(installation.start("worker", RECORDING, test_version=2))
    old.stop()
    eventually(lambda: len(records(installation, "end")) == 2)
    assert [one.version for one in records(installation, "end")] == ["1", "2"]


def test_a_watcher_that_lacks_a_workers_controller_is_named(installation):
    watcher = installation.start("watcher")
    installation.wait_alive(watcher, installation.start("worker", RECORDING))
    eventually(lambda: "lacks recording" in installation.cli("status").stderr)
    eventually(lambda: "give it every APP" in watcher.output())
