"""A node's cgroup in each of the machine's hierarchies, and the limits on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...model.errors import WireloomError
from ..process import reaper


@dataclass(frozen=True)
class Limits:
    """For all of a node together: containerd, the kubelet and every Pod."""

    memory: int = 4 << 30  # in bytes
    processes: int = 4096  # Each thread counts as one.


@dataclass(frozen=True)
class Cgroup:
    path: str
    # How its hierarchy is mounted:
    mount: str
    type: str
    options: str


def make(name: str) -> list[Cgroup]:
    """One in each hierarchy. They last until `reaper.remove_cgroup`, or the end of this process."""
    mounts = (line.split()[1:4] for line in Path("/proc/self/mounts").read_text().splitlines())
    hierarchies = {
        mount: (kind, options)
        for mount, kind, options in mounts
        if kind in ("cgroup", "cgroup2") and mount.startswith("/sys/fs/cgroup")
    }
    made = []
    for mount, (kind, options) in hierarchies.items():
        path = _parent(Path(mount), options) / name
        reaper.make_cgroup(path)
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if kind == "cgroup" and (path / setting).exists():  # A cpuset takes no process while empty.
                (path / setting).write_text((path.parent / setting).read_text())
        made.append(Cgroup(str(path), mount, kind, options))
    return made


def limit(cgroups: Sequence[Cgroup], limits: Limits) -> None:
    """Raises unless both limits are set. A pair of file names is for cgroup v2 and v1."""
    required = {
        "memory": _write(cgroups, {"memory.max": limits.memory, "memory.limit_in_bytes": limits.memory}),
        "pids": _write(cgroups, {"pids.max": limits.processes}),
    }
    if missing := [controller for controller, is_set in required.items() if not is_set]:
        raise WireloomError(
            f"a local node runs only with limits, and its cgroup has no {' or '.join(missing)} controller: "
            "add that to /sys/fs/cgroup/cgroup.subtree_control or, with cgroup v1, mount it"
        )
    # No swap on top. A kernel that does not count swap has neither file.
    _write(cgroups, {"memory.swap.max": 0, "memory.memsw.limit_in_bytes": limits.memory})


def _write(cgroups: Sequence[Cgroup], values: dict[str, int]) -> bool:
    """Write those of the files that exist, and tell whether any does."""
    files = [file for cgroup in cgroups for name in values if (file := Path(cgroup.path, name)).exists()]
    for file in files:
        try:
            file.write_text(str(values[file.name]))
        except OSError as error:
            raise WireloomError(f"cannot limit a local node with {file}: {error.strerror}") from None
    return bool(files)


def _parent(mount: Path, options: str) -> Path:
    """This process's own group, so that its limits apply. Version 2 forbids that, and gets the root."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        own = mount / group.lstrip("/")
        if controllers.split(",")[0] in options.split(",") and own.is_dir():
            return own
    return mount
