"""`make bench`, or `make bench ARGS="converge --runs 5"`."""

import argparse
import compileall
from pathlib import Path

from . import against_kopf, backlog, fleet, growth, outside, pools, recovery, report
from .admission import validation
from .against_go import replica_sets
from .deletions import bad_release
from .fan_out import delivery
from .figures import Figures
from .libraries import exposition, http_client, quantities
from .loads import catalog, harness, table
from .monitoring import flower
from .shipped import labs, wiring

BENCHMARKS = {
    "go": replica_sets.compare,
    "take-in": against_kopf.take_in,
    "converge": against_kopf.converge,
    "latency": against_kopf.latency,
    "restart": against_kopf.restart,
    "resync": backlog.resync,
    "behind": backlog.behind,
    "scaling": backlog.scaling,
    "waiting": outside.waiting,
    "throttled": outside.throttled,
    "fleet": fleet.grow,
    "fan-out": delivery.deliver,
    "deletes": bad_release.shed,
    "admission": validation.write,
    "flower": flower.browse,
    "objects": growth.objects,
    "reads": growth.reads,
    "memory": growth.memory,
    "recovery": recovery.recover,
    "isolation": recovery.isolate,
    "wiring": wiring.wire,
    "labs": labs.deploy,
    "pools": pools.compare,
    "http": http_client.compare,
    "exposition": exposition.compare,
    "quantities": quantities.compare,
}
NAMES = [*BENCHMARKS, *catalog.GROUPS]
_SOURCES = ("wireloom", "watchers", "scheduler", "workers", "webhook", "operators")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="for each contender (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of objects")
    parser.add_argument(
        "--times", type=int, choices=(1, 10), help="run loads only at this multiple of their usual size"
    )
    parser.add_argument("--quick", action="store_true", help="one small run: checks results, not times")
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).with_name("results"), help="for JSON and plots"
    )
    options = parser.parse_args()
    runs, scale = (1, 0.01) if options.quick else (options.runs, options.scale)
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)!r}: choose from {', '.join(NAMES)}")
    if runs < 1 or scale < 0.01:
        parser.error("--runs must be at least 1, and --scale at least 0.01")
    print(report.machine())
    for folder in _SOURCES:  # pip has done so for kopf, and does so for an installed Wireloom.
        compileall.compile_dir(Path(__file__).parents[1] / folder, quiet=1)
    results: dict[str, Figures] = {}
    names = options.names or [*BENCHMARKS, "loads"]
    for name in filter(BENCHMARKS.__contains__, names):
        results[name] = BENCHMARKS[name](runs, scale)
        print(f"\n{results[name].table()}\n", flush=True)
        report.save(options.out, name, results[name], scale=scale)
    if results:
        print(report.targets_table(results))
    multiples = [options.times] if options.times else [1] if options.quick else [1, 10]
    rows: list[table.Row] = []
    for load, times in catalog.chosen(names, multiples):
        rows.append(harness.measure(load, times, scale, logs=options.out / "loads"))
        print("  " + " | ".join(rows[-1].cells()), flush=True)
        table.save(options.out, rows, machine=report.machine(), scale=scale)
    if rows:
        print(f"\n{table.render(rows)}")
    if scale != 1:
        print("\nThe targets are meant for --scale 1.")
    print(f"\nJSON and plots are in {options.out}")


main()
