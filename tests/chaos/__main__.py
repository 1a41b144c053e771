import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .faults import FAULTS
from .world import play

parser = argparse.ArgumentParser(prog="make chaos")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--minutes", type=float, default=10)
parser.add_argument("--fault", action="append", choices=FAULTS, help="only this one; repeatable")
parser.add_argument(
    "--sabotage",
    choices=["lease", "rerun", "deselection", "404", "inventory", "prune"],
    help="switch off a safeguard; the run must fail",
)
parser.add_argument("--patience", type=float, default=60, help="seconds after which a change counts as lost")
options = parser.parse_args()

os.environ["CHAOS_SABOTAGE"] = options.sabotage or ""
folder = Path(tempfile.mkdtemp(prefix="wireloom-chaos-"))
faults = options.fault or list(FAULTS)
report = play(
    folder, seed=options.seed, seconds=options.minutes * 60, faults=faults, patience=options.patience
)
print(f"\nSeed {options.seed}: {report.rounds} faults, {report.edits} edits, {report.runs} runs")
print(f"Children of the fan-out that had to outlast a fault: {report.steady_children}")
for name, found in report.findings.items():
    print(f"{name.replace('_', ' ')}: {len(found)}", *sorted(set(found)))
if any(report.findings.values()):
    sys.exit(f"The logs are in {folder}")
shutil.rmtree(folder)
