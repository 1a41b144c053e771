"""`make bench`, or `make bench ARGS="converge --runs 5"`."""

import argparse
import os
import platform
from importlib.metadata import version

from . import against_kopf, pools, recovery
from .figures import Figures

BENCHMARKS = {
    "take-in": against_kopf.take_in,
    "converge": against_kopf.converge,
    "pools": pools.compare,
    "recovery": recovery.recover,
    "isolation": recovery.isolate,
}
DEFAULT = ["take-in", "converge"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--runs", type=int, default=3, help="for each contender (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of objects")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}: choose from {', '.join(BENCHMARKS)}")
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, kopf {version('kopf')}")
    for name in options.names or DEFAULT:
        figures: Figures = BENCHMARKS[name](options.runs, options.scale)
        print(f"\n{figures.table()}\n", flush=True)


main()
