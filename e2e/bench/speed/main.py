"""Measures speed and scale on the local cluster, with Ray Tune at its best in the same run, and prints a table."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import footprint
import grid
import races
from bench import CACHE, Bench, BenchError

ROWS = {
    "trials": races.trials,
    "shell": races.shell,
    "reports": races.reports,
    "clone": races.clone,
    "scale": footprint.scale,
    "rest": footprint.rest,
    "grid": grid.grid,
}


def arguments() -> argparse.Namespace:
    rows = "\n".join(f"  {name:8} {row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench speed",
        description=__doc__,
        epilog=f"rows:\n{rows}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to measure; all by default")
    parser.add_argument("--size", type=float, default=1, metavar="FRACTION", help="scales every row's work")
    parser.add_argument("--no-ray", action="store_true", help="measure Cultivar alone")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"there is no row called {unknown[0]!r}: choose from {', '.join(ROWS)}")
    if not 0 < args.size <= 100:
        parser.error("--size must be above 0, and at most 100")
    return args


def main() -> int:
    args = arguments()
    table = ["| Measure | Cultivar | Beside | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
    load, failed = os.getloadavg()[0], False
    # Beside the claim's folder, so that Ray writes its results to the same disk.
    with tempfile.TemporaryDirectory(prefix="bench.", dir=CACHE) as scratch:
        bench = Bench(args.size, not args.no_ray, Path(scratch))
        for name in args.rows or ROWS:
            print(f"==> {name}", file=sys.stderr)
            try:
                for line in ROWS[name](bench):
                    print(f"    {line}", file=sys.stderr)
                    table.append(str(line))
            except BenchError as error:
                print(f"error: {error}", file=sys.stderr)
                table.append(f"| {name} | failed | | | | no |")
                failed = True
    print(f"Size {args.size:g}, {len(os.sched_getaffinity(0))} cores, load {load:.1f} at the start\n")
    print("\n".join(table))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
