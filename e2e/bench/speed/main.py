"""Measures speed and scale on the local cluster, with Ray Tune at its best in the same run, and prints a table."""

import sys

import floor
import footprint
import grid
import races
import table
from bench import Bench, scratch_folder

ROWS: table.Rows = {
    "trials": races.trials,
    "shell": races.shell,
    "floor": floor.floor,
    "reports": races.reports,
    "clone": races.clone,
    "scale": footprint.scale,
    "rest": footprint.rest,
    "grid": grid.grid,
}


def main() -> int:
    parser = table.parser_for("speed", __doc__, ROWS)
    parser.add_argument("--no-ray", action="store_true", help="measure Cultivar alone")
    args = table.arguments(parser, ROWS)
    with scratch_folder() as scratch:
        return table.measure(Bench(args.size, not args.no_ray, scratch), ROWS, args.rows)


if __name__ == "__main__":
    sys.exit(main())
