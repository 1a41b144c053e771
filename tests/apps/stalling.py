"""The recording operator, with an index that blocks while TEST_FOLDER/stall names the process."""

import os
import runpy
import time
from pathlib import Path

from wireloom.installation import process_health

process_health.STALL = 2
recording = runpy.run_path(str(Path(__file__).with_name("recording.py")))
app, STALL = recording["app"], recording["FOLDER"] / "stall"


def block(obj):
    while STALL.exists() and STALL.read_text() == str(os.getpid()):
        time.sleep(0.01)


# In two clusters, that makes as many caches as a watcher has threads.
app.index(recording["WIDGET"])(block)


@app.index(recording["CONFIG_MAP"])
def block_too(obj):
    block(obj)
