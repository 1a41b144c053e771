"""Where nodes go, given the room that there is."""

import pytest
from wireloom.operators.kit.quantities import Amount
from wireloom.operators.labs.decisions.capacity import Capacity
from wireloom.operators.labs.decisions.placement import Unplaceable, place

from .files import chain, read, topology

ONE_CPU = {"linux": {"cpu": 1}}


def host(name, cpu, *, ready="True", **spec):
    status = {
        "allocatable": {"cpu": str(cpu), "memory": "64Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": ready}],
    }
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec, "status": status}


def pod(cpu, phase="Running", **spec):
    containers = [{"resources": {"requests": {"cpu": cpu}}}]
    return {"spec": {"containers": containers, **spec}, "status": {"phase": phase}}


def placed(text, cpus, *, settled=None, allowed=None):
    found, settled = read(text), settled or {}
    capacities = {cluster: Capacity([host("h", cpu)], []) for cluster, cpu in cpus.items()}
    new = {name: (allowed or {}).get(name, [*cpus]) for name in found.nodes if name not in settled}
    result = place(found, settled, new, capacities.__getitem__)
    return "".join(result[name] for name in sorted(result))


def test_a_lab_that_fits_stays_whole_in_the_emptiest_cluster():
    assert placed(topology("a b c d", "a:e1 b:e1", kinds=ONE_CPU), {"X": 4, "Y": 5}) == "YYYY"


def test_one_that_does_not_is_cut_at_one_link_however_the_file_lists_its_nodes():
    assert placed(topology("a f c e b d", *chain("abcdef"), kinds=ONE_CPU), {"X": 4, "Y": 3}) == "XXXXYY"


def test_new_nodes_join_their_neighbours_and_move_nobody():
    text = topology("a b c d", "a:e1 c:e1", "b:e1 d:e1", kinds=ONE_CPU)
    assert placed(text, {"X": 1, "Y": 2, "Z": 50}, settled={"a": "X", "b": "Y"}) == "XYXY"


def test_a_pinned_node_keeps_its_room_and_draws_its_neighbours():
    text = topology("a b c", *chain("abc"), kinds=ONE_CPU)
    assert placed(text, {"X": 9, "Y": 2}, allowed={"c": ["Y"]}) == "XYY"


def test_no_room_names_the_node_and_its_needs():
    with pytest.raises(Unplaceable, match="c needs 1 CPU and 64 MiB, which no host has free in X, Y"):
        placed(topology("a b c", kinds=ONE_CPU), {"X": 1, "Y": "1900m"})


def test_room_is_counted_by_host_as_a_scheduler_would():
    barred = [
        host("down", 64, ready="Unknown"),
        host("cordoned", 64, unschedulable=True),
        host("tainted", 64, taints=[{"effect": "NoSchedule"}]),
    ]
    pods = [
        pod("500m", nodeName="a", initContainers=[{"resources": {"requests": {"cpu": "2"}}}]),
        pod("3", "Succeeded", nodeName="a"),
        pod("1", "Pending"),
    ]
    capacity = Capacity([host("a", 4), host("b", 4), *barred], pods)
    assert {name: free.cpu for name, free in capacity.free.items()} == {"a": 2, "b": 3}
    assert [capacity.count_fitting(Amount(cpu=cpu)) for cpu in (3, 4)] == [1, 0]
    assert capacity.used_percent() == (37.5, 0)
