"""What it costs an operator's process to import our parser of quantities, or the official client's."""

import subprocess
import sys
from functools import partial

from ..figures import Figures, Sample, alternate

_PARSERS = {
    "Ours": "from wireloom.operators.kit.quantities import amount as parse",
    "kubernetes": "from kubernetes.utils import parse_quantity as parse",
}
_PROGRAM = """
import time, psutil
from wireloom import App, Client, Context
import wireloom.operators.kit
process = psutil.Process()
memory, started = process.memory_info().rss, time.process_time()
{import_parser}
assert parse("2Ki") == 2048
print((time.process_time() - started) * 1000, (process.memory_info().rss - memory) / 1e6)
"""


def compare(runs: int, scale: float) -> Figures:
    contenders = {name: partial(_measure, line) for name, line in _PARSERS.items()}
    figures = alternate("Import a parser of quantities", runs, contenders)
    cpu = figures.median("kubernetes", "CPU (ms)")
    figures.expect("CPU to import the official parser of quantities (ms)", cpu, at_least=100)
    return figures


def _measure(import_parser: str) -> Sample:
    command = [sys.executable, "-c", _PROGRAM.format(import_parser=import_parser)]
    cpu, memory = map(float, subprocess.check_output(command).split())
    return {"CPU (ms)": cpu, "Resident memory (MB)": memory}
