import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from wireloom.local import Process, wait_until
from wireloom.model.errors import WireloomError

# Each prints the id of a child of its own, once it is set up.
WITH_CHILD = ["sh", "-c", "sleep 120 & echo $!; wait"]
DEAF_WITH_CHILD = ["sh", "-c", "trap '' TERM; sleep 120 & echo $!; wait"]

PARENT = f"""
import os, sys
from wireloom.local import Process, RedisServer, wait_until

redis = RedisServer()
redis.start()
deaf = Process("deaf", {DEAF_WITH_CHILD}, log=redis.folder / "deaf.log", grace=0.3)
grandchild = wait_until(deaf.output, timeout=30, what="the grandchild").strip()
if "fork" in sys.argv and os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(redis.folder, redis.process.pid, deaf.pid, grandchild, sep="\\t", flush=True)
if sys.stdin.readline() == "crash\\n":
    raise RuntimeError
"""


def alive(pid):
    """Zombies count as dead: in a container, nothing may collect an orphan."""
    try:
        if sys.platform == "linux":
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        os.kill(pid, 0)
    except (FileNotFoundError, ProcessLookupError):
        return False
    return True


def all_end(*pids):
    return wait_until(lambda: not any(map(alive, pids)), timeout=20, what=f"processes {pids} to end")


def first_output(process):
    return wait_until(process.output, timeout=30, what=f"output from {process.name}").strip()


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def test_the_pid_environment_folder_and_status_are_the_programs_own(log, tmp_path):
    code = "import os, sys; print(os.getpid(), os.getsid(0), os.environ['A'], os.getcwd(), sys.argv[1:])"
    argv = [sys.executable, "-c", f"{code}; sys.exit('on stderr')", "a 'b' $c", ""]
    with Process("probe", argv, env={"A": "1"}, log=log, cwd=tmp_path) as process:
        wait_until(lambda: not process.running, timeout=30, what="the exit")
    assert process.returncode == 1
    assert set(process.output().splitlines()) == {
        f"{process.pid} {process.pid} 1 {tmp_path.resolve()} {argv[3:]}",
        "on stderr",
    }


def test_without_a_log_the_output_is_inherited(capfd):
    with Process("echo", ["echo", "hello"]) as process:
        wait_until(lambda: not process.running, timeout=30, what="the exit")
    assert capfd.readouterr().out == "hello\n"


def test_a_suspended_program_gets_to_exit_cleanly(log):
    argv = ["sh", "-c", "trap 'exit 7' TERM; sleep 120 & echo $!; wait"]
    with Process("polite", argv, log=log, grace=60) as process:
        child = int(first_output(process))
        os.kill(process.pid, signal.SIGSTOP)
    assert process.returncode == 7
    assert all_end(child)


def test_a_program_that_ignores_sigterm_is_killed_with_its_children(log):
    with Process("deaf", DEAF_WITH_CHILD, log=log, grace=0.2) as process:
        child = int(first_output(process))
    assert process.returncode == -signal.SIGKILL
    assert all_end(child)


def test_kill_ends_the_whole_group(log):
    with Process("family", WITH_CHILD, log=log) as process:
        child = int(first_output(process))
        process.kill()
        assert process.returncode == -signal.SIGKILL
        assert all_end(child)


def test_a_crashed_program_leaves_no_orphans(log):
    with Process("family", WITH_CHILD, log=log) as process:
        child = int(first_output(process))
        os.kill(process.pid, signal.SIGKILL)
        wait_until(lambda: not process.running, timeout=30, what="the exit")
        assert all_end(child)


def test_a_process_outlives_the_thread_that_started_it(log):
    started = []
    argv = ["sh", "-c", "trap 'exit 7' TERM; sleep 120 & echo $!; wait"]
    thread = threading.Thread(target=lambda: started.append(Process("polite", argv, log=log)))
    thread.start()
    thread.join()
    with started[0] as process:
        first_output(process)
    assert process.returncode == 7


@pytest.mark.parametrize("ending", ["return", "crash", "SIGINT", "SIGTERM", "SIGKILL", "SIGKILL after fork"])
def test_nothing_outlives_the_parent(ending):
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            f"import signal; signal.signal(2, signal.default_int_handler){PARENT}",
            *ending.split(),
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as parent:
        folder, *numbers = parent.stdout.readline().split("\t")
        pids = [int(number) for number in numbers]
        assert [alive(pid) for pid in pids] == [True, True, True]
        assert Path(folder, "redis.conf").exists()

        if ending == "SIGKILL after fork":
            parent.kill()
        elif ending.startswith("SIG"):
            os.killpg(parent.pid, signal.Signals[ending])  # To the group, as a terminal does.
        else:
            print(ending, file=parent.stdin, flush=True)
        parent.wait(30)

        if ending in ("return", "crash", "SIGINT"):  # These clean up before the parent is gone.
            assert not Path(folder).exists()
        assert all_end(*pids)
        assert wait_until(lambda: not Path(folder).exists(), timeout=20, what="the folder to go")


def test_a_fork_that_exits_leaves_its_parents_processes_alone():
    code = """
import os, sys
from wireloom.local import RedisServer

redis = RedisServer()
redis.start()
if (fork := os.fork()) == 0:
    sys.exit()
os.waitpid(fork, 0)
print(redis.process.running, redis.folder.exists())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True True\n"


def test_a_missing_program_is_named():
    with pytest.raises(WireloomError, match="cannot start ghost: no-such-program is not installed"):
        Process("ghost", ["no-such-program"])


def test_waiting_returns_the_value_or_names_what_it_waited_for():
    answers = iter([None, [], "ready"])
    assert wait_until(lambda: next(answers), timeout=30, what="an answer") == "ready"
    with pytest.raises(WireloomError, match="waiting for the impossible"):
        wait_until(lambda: False, timeout=0.01, what="the impossible")
