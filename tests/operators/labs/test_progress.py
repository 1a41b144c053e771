"""When a node's exec lines run again."""

import pytest
from wireloom.operators.labs.decisions.progress import PROGRESS, Progress
from wireloom.operators.labs.decisions.status import of_node

from .files import read, rendered, topology

TEXT = topology({"a": {"exec": ["ip link set e1 up", "ip link set e2.10 up"]}, "b": None}, "a:e1 b:e1")


def link(interface, *, uid="link", made="first", pod_uid="pod", wired="True"):
    return {
        "metadata": {"uid": uid, "generation": 1},
        "spec": {"endpoints": [{"nodeName": name, "interfaceName": interface} for name in "ab"]},
        "status": {
            "conditions": [{"type": "Wired", "status": wired, "reason": "Any", "observedGeneration": 1}],
            "ends": [{"podUid": pod_uid, "interfaceId": made}, {"podUid": "other", "interfaceId": made}],
        },
    }


def finished_on(*links):
    pod = rendered(TEXT)["Pod/a"]
    pod["metadata"]["uid"], pod["spec"]["nodeName"] = "pod", "h"
    status = {"name": "node", "containerID": "c", "ready": True, "state": {"running": {}}}
    pod["status"] = {"containerStatuses": [status]}
    progress = Progress.of(pod, links)
    progress.done = 3
    pod["metadata"]["annotations"][PROGRESS] = str(progress)
    return pod


@pytest.mark.parametrize(
    ("before", "now", "again"),
    [
        ([link("e1")], [link("e1")], False),
        ([link("e1")], [link("e1", made="second")], True),
        ([link("e1")], [link("e1", uid="another", made="")], True),
        ([link("e1")], [link("e1", wired="False", made="")], False),
        ([link("e1")], [], False),
        ([link("e1")], [link("e1"), link("e22")], False),
        ([link("e1")], [link("e1"), link("e2")], True),
        ([link("e1", made="")], [link("e1")], False),
        ([], [link("e1")], True),
    ],
    ids=["same", "remade", "new-cable", "cut", "removed", "added", "named", "agent-upgraded", "first-link"],
)
def test_they_run_again_only_for_new_interfaces(before, now, again):
    pod = finished_on(*before)
    assert Progress.of(pod, now).done == (0 if again else 3)
    assert of_node(read(TEXT).nodes["a"], "edge1", pod, None, now).state == ("Starting" if again else "Ready")


def test_a_record_without_interfaces_takes_those_that_are_there():
    pod = finished_on()
    during_a_cut = Progress.of(pod, [], '{"container": "c", "done": 3}')
    adopted = Progress.of(pod, [link("e1")], str(during_a_cut))
    assert adopted.done == 3
    assert Progress.of(pod, [link("e1", made="second")], str(adopted)).done == 0
