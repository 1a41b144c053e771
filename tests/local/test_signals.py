"""A process's id may be another's once it is reaped, so no signal is sent after that."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import forked

from wireloom.local import Process, wait_until
from wireloom.local.process import reaper_main
from wireloom.local.process.forks import Fork, result_of


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def stale(monkeypatch):
    """The signals that were aimed at the id of a process which had been reaped. They are not sent."""
    found = []

    def recording(send):
        def record(pid, number):
            try:
                if number:  # psutil itself probes with 0
                    psutil.Process(pid)
            except psutil.NoSuchProcess:
                found.append((send.__name__, number))
            else:
                send(pid, number)

        return record

    monkeypatch.setattr(os, "kill", recording(os.kill))
    monkeypatch.setattr(os, "killpg", recording(os.killpg))
    return found


CHILDREN = {
    "program": lambda log: Process("true", ["true"]),
    "fork": lambda log: Fork(lambda: None),
    "command": lambda log: forked.Forked("wireloom", ["--version"], log=log),
}


@pytest.mark.parametrize("first", ["kill", "stop", "returncode"])
@pytest.mark.parametrize("kind", CHILDREN)
def test_a_child_that_has_exited_gets_no_signal_once_it_is_reaped(stale, tmp_path, kind, first):
    child = CHILDREN[kind](tmp_path / "log")
    wait_until(lambda: not is_alive(child.pid), timeout=60, what="the exit")
    child.returncode if first == "returncode" else getattr(child, first)()
    child.stop()
    child.kill()
    assert (stale, child.returncode) == ([], 0)
    assert not psutil.pid_exists(child.pid)


def test_a_program_that_obeys_sigterm_gets_no_signal_once_it_is_reaped(stale):
    with Process("sleep", ["sleep", "120"]) as process:
        pass
    assert (stale, process.returncode) == ([], -signal.SIGTERM)


@pytest.mark.skipif(sys.platform != "linux", reason="only waitid tells whose child a process is")
def test_a_child_that_other_code_has_reaped_gets_no_signal(stale):
    with Process("true", ["true"]) as process:
        os.waitpid(process.pid, 0)
    assert (stale, process.running) == ([], False)


def test_the_orphans_of_a_fork_end_with_it(stale):
    orphan = int(result_of(lambda: b"%d" % os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "120")))
    assert wait_until(lambda: not is_alive(orphan), timeout=20, what="the orphan to end")
    assert stale == []


def test_a_result_from_a_fork_leaves_no_reaper_running():
    code = """
import psutil
from wireloom.local.process.forks import result_of
print(result_of(lambda: b"done"), psutil.Process().children())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "b'done' []\n"


@pytest.mark.skipif(sys.platform != "linux", reason="start times come from /proc")
def test_the_reaper_spares_a_later_process_with_the_same_id(monkeypatch):
    with Process("newcomer", ["sleep", "120"], grace=0) as newcomer:
        with monkeypatch.context() as earlier:
            earlier.setattr(reaper_main, "_state_and_start", lambda pid: (b"S", b"1"))
            orphan = reaper_main.Orphan(newcomer.pid, grace=0)
        sent = []
        with monkeypatch.context() as recording:
            for name in "kill", "killpg":
                recording.setattr(os, name, lambda *call: sent.append(call))
            reaper_main.stop_all([orphan])
        assert sent == []


def test_the_reaper_ends_what_an_exited_leader_has_left():
    with subprocess.Popen(
        ["sh", "-c", "sleep 120 & echo $!"], stdout=subprocess.PIPE, start_new_session=True
    ) as leader:
        orphan, left = reaper_main.Orphan(leader.pid, grace=60), int(leader.stdout.readline())
    reaper_main.stop_all([orphan])
    assert wait_until(lambda: not is_alive(left), timeout=20, what="the rest of the group to end")
