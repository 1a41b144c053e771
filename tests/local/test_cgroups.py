"""Which files limit a node, in folders that stand in for both versions of cgroups."""

import pytest

from wireloom import WireloomError
from wireloom.local.node.cgroups import Cgroup, Limits, limit

V1 = {
    "memory/memory.limit_in_bytes": "1000",
    "memory/memory.memsw.limit_in_bytes": "1000",
    "pids/pids.max": "7",
}
V2 = {"all/memory.max": "1000", "all/memory.swap.max": "0", "all/pids.max": "7"}


def cgroups_with(root, files):
    for name in files:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("max")
    return [Cgroup(str(folder), "", "", "") for folder in root.iterdir()]


@pytest.mark.parametrize("files", [V1, V2], ids=["v1", "v2"])
def test_memory_swap_and_processes_are_limited(tmp_path, files):
    limit(cgroups_with(tmp_path, files), Limits(memory=1000, processes=7))
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_a_missing_controller_is_named(tmp_path):
    with pytest.raises(WireloomError, match="has no memory controller"):
        limit(cgroups_with(tmp_path, ["all/pids.max"]), Limits())


def test_a_limit_that_is_refused_is_named(tmp_path):
    cgroups = cgroups_with(tmp_path, ["all/pids.max"])
    (tmp_path / "all/memory.max").mkdir()
    with pytest.raises(WireloomError, match=r"cannot limit a local node with .*memory\.max"):
        limit(cgroups, Limits())
