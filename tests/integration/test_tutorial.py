"""The tutorial, followed to the letter."""

import os
import re
import sys
from pathlib import Path

from support.api import ROOT

from wireloom.local import Process, find, wait_until


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def test_its_files_and_commands_work_as_written(wireloom_fleet, tmp_path):
    commands, promised = [], []
    for language, text in blocks("tutorial.md"):
        if language == "sh":
            commands.append(text)
        elif language == "diff":
            promised += text.splitlines()
        else:
            with (tmp_path / text.partition("\n")[0].removeprefix("# ")).open("a") as file:
                file.write(text)

    programs = [str(Path(sys.executable).parent), str(Path(find("kubectl")).parent), os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(programs),
        "KUBECONFIG": str(wireloom_fleet().kubeconfig()),
        "KUBECACHEDIR": str(tmp_path / "kubectl"),
        "XDG_STATE_HOME": str(tmp_path / "state"),
    }
    script = ["bash", "-e", "-o", "pipefail", "-c", "".join([*commands, "wait"])]
    shell = Process("the tutorial", script, env=environment, cwd=tmp_path, log=tmp_path / "log")
    try:
        wait_until(lambda: not shell.running, timeout=170, what="the tutorial's commands")
    finally:
        shell.kill()
    printed = shell.output()
    assert shell.returncode == 0, printed
    assert {*promised, "  text: Welcome, Ada!"} <= set(printed.splitlines()), printed


def test_the_first_test_of_the_reference_passes_and_fits_in_ten_lines(wireloom_fleet):
    [(_, text)], names = blocks("testing.md"), {}
    assert len(text.splitlines()) <= 10
    exec(text, names)
    names["test_a_website_gets_a_deployment"](wireloom_fleet)
