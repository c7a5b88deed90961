"""Takes a benchmark's arguments, measures the rows that they name, and prints the table."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Mapping

from bench import Bench, BenchError, Line, scratch_folder

Rows = Mapping[str, Callable[[Bench], Iterator[Line]]]


def parser_for(name: str, description: str | None, rows: Rows) -> argparse.ArgumentParser:
    listed = "\n".join(f"  {name:8} {row.__doc__}" for name, row in rows.items())
    parser = argparse.ArgumentParser(
        prog=f"./dev bench {name}",
        description=description,
        epilog=f"rows:\n{listed}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to measure; all by default")
    parser.add_argument("--size", type=float, default=1, metavar="FRACTION", help="scales every row's work")
    return parser


def arguments(parser: argparse.ArgumentParser, rows: Rows) -> argparse.Namespace:
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.rows if name not in rows]:
        parser.error(f"there is no row called {unknown[0]!r}: choose from {', '.join(rows)}")
    if not 0 < args.size <= 100:
        parser.error("--size must be above 0, and at most 100")
    return args


def measure(bench: Bench, rows: Rows, chosen: list[str]) -> int:
    """Gives the exit code, which says whether every row's work was done, and not whether it met its target."""
    table = ["| Measure | Cultivar | Beside | Ratio | Target | Met |", "|---|---|---|---|---|---|"]
    load, failed = os.getloadavg()[0], False
    for name in chosen or rows:
        print(f"==> {name}", file=sys.stderr)
        try:
            for line in rows[name](bench):
                print(f"    {line}", file=sys.stderr)
                table.append(str(line))
        except BenchError as error:
            print(f"error: {error}", file=sys.stderr)
            table.append(f"| {name} | failed | | | | no |")
            failed = True
    print(f"Size {bench.size:g}, {len(os.sched_getaffinity(0))} cores, load {load:.1f} at the start\n")
    print("\n".join(table))
    return int(failed)


def run(name: str, description: str | None, rows: Rows, with_ray: bool) -> int:
    """For a benchmark with no flags of its own."""
    args = arguments(parser_for(name, description, rows), rows)
    with scratch_folder() as scratch:
        return measure(Bench(args.size, with_ray, scratch), rows, args.rows)
