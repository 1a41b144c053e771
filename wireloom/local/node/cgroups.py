"""A cgroup of one's own in each of the machine's hierarchies."""

from dataclasses import dataclass
from pathlib import Path

from ..process import reaper


@dataclass(frozen=True)
class Cgroup:
    path: str
    # How its hierarchy is mounted:
    mount: str
    type: str
    options: str


def make(name: str) -> list[Cgroup]:
    """They last until `reaper.remove_cgroup`, or the end of this process."""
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
            if kind == "cgroup" and (path / setting).exists():  # it takes no process while these are empty
                (path / setting).write_text((path.parent / setting).read_text())
        made.append(Cgroup(str(path), mount, kind, options))
    return made


def _parent(mount: Path, options: str) -> Path:
    """This process's own group, so that its limits hold. Version 2 forbids that, and gets the root."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        own = mount / group.lstrip("/")
        if controllers.split(",")[0] in options.split(",") and own.is_dir():
            return own
    return mount
