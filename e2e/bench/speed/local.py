"""Measures searches on this machine, through the Python client, with Ray Tune at its best in the same run."""

import sys
import tempfile
import time
from collections.abc import Iterator
from statistics import median

import table
from bench import HERE, Bench, BenchError, Line, axes
from races import rate, rays_trials_per_second
from ray_run import run_ray

sys.path.insert(0, str(HERE.parents[2] / "python/src"))
import cultivar

ROUNDS = 3


def seconds_for(bench: Bench, count: int, reuse: str) -> float:
    space = {name: cultivar.Grid(values) for name, values in axes(count).items()}
    store = tempfile.mkdtemp(dir=bench.scratch)
    start = time.monotonic()
    run = cultivar.tune(
        lambda trial: trial.report({"score": trial.params["x0"]}),
        space,
        metric="score",
        mode="max",
        local=True,
        storage=store,
        spec={"workers": {"reuse": reuse}},
    )
    best = run.wait(progress=False).best
    seconds = time.monotonic() - start
    if (best.value, run.status["trials"]["succeeded"]) != (9, count):
        raise BenchError(f"the search has not done its work: {run.status['message']}")
    return seconds


def first(bench: Bench) -> Iterator[Line]:
    """ten no-op trials with the defaults, from the call to the result"""
    ours = median(seconds_for(bench, 10, "Pod") for _ in range(ROUNDS))
    rays = median(run_ray(bench, "nothing", axes=axes(10), with_start=True).seconds for _ in range(ROUNDS))
    beside = f"Ray Tune: {rays:.2f} s"
    yield Line("Ten trials, from the call", f"{ours:.2f} s", beside, ours / rays, "0.2x or less", ours <= rays / 5)


def trials(bench: Bench) -> Iterator[Line]:
    """1,000 no-op trials, 4 at once, in reused processes"""
    count = bench.trials(1000)
    ours = count / median(seconds_for(bench, count, "Process") for _ in range(ROUNDS))
    yield rate(f"{count:,} no-op trials", "trials/s", ours, rays_trials_per_second(bench), 15)


ROWS: table.Rows = {"first": first, "trials": trials}


if __name__ == "__main__":
    sys.exit(table.run("local", __doc__, ROWS, with_ray=True))
