"""Opens things as it is imported and in its settings factory, and uses them again in its reconciler."""

import os
import queue
import tempfile
import threading
from pathlib import Path

import urllib3
from pydantic import BaseModel

from wireloom import App, Kind

WIDGET = Kind("example.com/v1", "Widget", namespaces=[os.environ["TEST_NAMESPACE"]])
URL = os.environ["WIRELOOM_TEST_URL"]
EDITION = "first"

if Path(os.environ["TEST_FOLDER"], "database-is-down").exists():
    raise ConnectionError("the database is down")

pool = urllib3.PoolManager(retries=False)
pool.request("GET", f"{URL}/{os.getpid()}/import")
urllib3.request("GET", f"{URL}/{os.getpid()}/import")  # This pool belongs to the library.
questions = queue.Queue()


def answer():
    while True:
        questions.get().set()


threading.Thread(target=answer, daemon=True).start()


class Options(BaseModel):
    greeting: str


def app(options: Options) -> App:
    made, scratch = App(), tempfile.TemporaryFile("w+")  # noqa: SIM115
    scratch.write(str(os.getpid()))

    @made.controller(WIDGET, timeout=20)
    def connected(ctx, key):
        if not (obj := ctx.get(WIDGET, key)):
            return
        replies = [
            one.request("GET", f"{URL}/{os.getpid()}/{key.name}").data.decode() for one in (pool, urllib3)
        ]
        questions.put(answered := threading.Event())
        scratch.flush()
        has_own_file = os.pread(scratch.fileno(), 100, 0).decode() == str(os.getpid())
        facts = [*replies, options.greeting, EDITION, f"thread={answered.wait(10)}", f"file={has_own_file}"]
        ctx.patch(obj, {"metadata": {"annotations": {"facts": " ".join(facts), "pid": str(os.getpid())}}})

    return made
