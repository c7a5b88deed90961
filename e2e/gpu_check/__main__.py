"""Checks Cultivar's trainer and local runner on this machine's GPU, and prints a table within eight minutes.

Without a GPU, or with CUDA_VISIBLE_DEVICES empty, the checks work on the CPU, and their verdict for the GPU is "not
run". The exit code is 1 if anything failed, and 2 if this machine lacks what the checks need.
"""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

from . import dataset, machine, supervisor
from .checks import CHECKS
from .context import Context
from .report import Report

# What is left of eight minutes is for ending a hung check and clearing up.
DEADLINE_SECONDS = 460


def run(names: list[str], output: Path, work: Path) -> int:
    began = time.monotonic()
    found = machine.prepare(Path(__file__).parent.parent, work)
    report = Report(found, output)
    print(report.heading(), flush=True)
    dataset.write(work / "data")
    for index, name in enumerate(names):
        left = began + DEADLINE_SECONDS - time.monotonic()
        limit = supervisor.time_limit(CHECKS[name].seconds, sum(CHECKS[it].seconds for it in names[index + 1 :]), left)
        result = supervisor.run(Context(name, found, str(work)), limit)
        report.add(result, time.monotonic() - began)
        print(f"{index + 1} of {len(names)}, {name}: {result.outcome.value}, {result.seconds:.0f} s", file=sys.stderr)
    print(f"\n{report.table()}\nThe logs and results.json are in {output}")
    return int(report.failed())


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CHECKS), metavar="CHECK", help=f"of: {', '.join(CHECKS)}")
    parser.add_argument(
        "--output", type=Path, default="gpu-check-results", metavar="FOLDER", help="default: ./%(default)s"
    )
    options = parser.parse_args()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    names = [name for name in CHECKS if name in (options.only or CHECKS)]
    try:
        with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as work:
            return run(names, options.output.absolute(), Path(work))
    except (machine.Unfit, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
