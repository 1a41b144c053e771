"""The first process of an engine's PID namespace: it isolates the engine, then becomes its init.

When it ends, the kernel ends every container and mount. It takes its cgroups in JSON, and a command.
"""

import json
import os
import sys
from pathlib import Path

from wireloom.local.node.main import isolate_cgroups, isolate_files, run


def discard_writes_to(folder):
    upper, work = (Path(f"/run/{name}-{Path(folder).name}") for name in ("upper", "work"))
    upper.mkdir()
    work.mkdir()
    layers = f"lowerdir={folder},upperdir={upper},workdir={work}"
    run("mount", "-t", "overlay", "-o", layers, "overlay", folder)


def main():
    if os.getpid() != 1:
        sys.exit("this would change the host's mounts: start it through Engine")
    Path("pid").write_text(os.readlink("/proc/self"))  # as the host knows it
    isolate_cgroups(json.loads(sys.argv[1]))
    isolate_files(Path.cwd())
    discard_writes_to("/etc")  # where dockerd keeps a key
    discard_writes_to("/opt")  # where containerd makes a folder
    os.execvp("tini-static", ["tini-static", "--", *sys.argv[2:]])


if __name__ == "__main__":
    main()
