"""Ctrl-C while an exec plugin's child still has its output open."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.servers  # it starts Python

# The child interrupts the caller once the plugin has exited. It shares the caller's stderr, which stays open
# for as long as it lives. As in an Authenticator, the plugin runs on a thread that Ctrl-C does not reach.
PLUGIN = """
import os, signal, time
caller, plugin = os.getppid(), os.getpid()
if os.fork() == 0:
    while os.getppid() == plugin:
        time.sleep(0.01)
    os.kill(caller, signal.SIGINT)
    time.sleep(20)
    os.write(2, b"the child survived")
"""
CALLER = """
import os, signal, sys, threading
from wireloom.kube.auth.plugin_process import run
signal.signal(signal.SIGINT, signal.default_int_handler)
login = lambda: run([sys.executable, "-c", sys.argv[1]], os.environ, 60, share_stderr=True)
threading.Thread(target=login, daemon=True).start()
threading.Event().wait(60)
"""


def test_ctrl_c_ends_the_children_of_a_plugin_that_has_exited():
    errors = subprocess.run([sys.executable, "-c", CALLER, PLUGIN], capture_output=True, text=True).stderr
    assert "KeyboardInterrupt" in errors
    assert "the child survived" not in errors
