"""The rows that have Ray Tune beside them. Where Ray has a choice of settings, each is run and the best counts."""

import functools
from collections.abc import Iterator
from statistics import median

import journal
from bench import Bench, BenchError, Line, axes
from experiment import Experiment, grid_of
from ray_run import run_ray
from toy import INTERVAL, POPULATION


def rate(measure: str, unit: str, ours: float, rays: float | None, least: float | None = None) -> Line:
    target = f"{least}x or more" if least else ""
    if rays is None:
        return Line(measure, f"{ours:,.1f} {unit}", target=target)
    met = ours / rays >= least if least else None
    return Line(measure, f"{ours:,.1f} {unit}", f"Ray Tune: {rays:,.1f}", ours / rays, target, met)


@functools.cache
def rays_trials_per_second(bench: Bench) -> float | None:
    if not bench.with_ray:
        return None
    count = bench.trials(1000)
    # Four at once, either by a cap or because it has four CPU slots.
    return count / min(run_ray(bench, "nothing", axes=axes(count), cap=cap).seconds for cap in [4, None])


def trials(bench: Bench) -> Iterator[Line]:
    """1,000 no-op trials, 4 at once: the Python SDK in reused processes"""
    count = bench.trials(1000)
    with Experiment(bench, "trials", "nothing", {"parameters": grid_of(count)}) as experiment:
        ours = count / experiment.finish(count)
    yield rate(f"{count:,} no-op trials, Python and `Process`", "trials/s", ours, rays_trials_per_second(bench), 5)


def shell(bench: Bench) -> Iterator[Line]:
    """the same, with a shell script started for each"""
    count = bench.trials(1000)
    experiment = Experiment(bench, "shell", "nothing", {"parameters": grid_of(count), "workers": {"reuse": "Pod"}})
    experiment.container["command"] = ["sh", "-c", 'cultivar-agent report score="$PARAM_x0"']
    with experiment:
        ours = count / experiment.finish(count)
    yield rate(f"{count:,} no-op trials, shell and `Pod`", "trials/s", ours, rays_trials_per_second(bench), 3)


def reports(bench: Bench) -> Iterator[Line]:
    """4 trials of 2,000 reports each, with result files"""
    each = bench.scaled(2000, least=10)
    total = 4 * each
    spec = {"parameters": [{"name": "reports", "value": each}], "search": {"samples": 4}}
    with Experiment(bench, "reports", "reports", spec) as experiment:
        seconds, entries = experiment.finish(4), experiment.entries()
        rows = sum(len(file.read_bytes().splitlines()) for file in experiment.folder.glob("*/result.json"))
    if rows != total:
        raise BenchError(f"the result files have {rows} rows for {total} reports")
    ray = run_ray(bench, "reports", reports=each, samples=4) if bench.with_ray else None
    steady, rays_steady = total / journal.span(entries), total / journal.span(ray.entries) if ray else None
    yield rate(f"4 x {each:,} reports, from the first to the last", "reports/s", steady, rays_steady, 20)
    yield rate("The same, from start to end", "reports/s", total / seconds, total / ray.seconds if ray else None)


def clone(bench: Bench) -> Iterator[Line]:
    """PBT, from the deciding report to the clone's first step"""
    steps = bench.scaled(60, least=4 * INTERVAL)
    for synchronous in [False, True]:
        spec = {
            "parameters": [{"name": name, "float": {"min": 0, "max": 1}} for name in ["h0", "h1"]],
            "search": {"samples": POPULATION, "seed": 1},
            "scheduler": {"pbt": {"interval": INTERVAL, "synchronous": synchronous}},
            "checkpoints": {"every": INTERVAL},
            "stop": {"iterations": steps},
        }
        with Experiment(bench, "clone", "population", spec) as experiment:
            experiment.finish(POPULATION)
            delays = journal.clone_delays(experiment.entries(), synchronous)
        if not delays:
            raise BenchError("PBT made no clone")
        measure = f"{'Synchronous' if synchronous else 'Asynchronous'} PBT, deciding report to the clone's first step"
        figure, target = f"{1000 * median(delays):.0f} ms, median of {len(delays)}", "0.2x or less"
        if not bench.with_ray:
            yield Line(measure, figure, target=target)
            continue
        for every, rays in rays_clone_delays(bench, steps).items():
            ratio = median(delays) / median(rays)
            beside = f"Ray Tune, saving every {every}: {1000 * median(rays):.0f} ms, median of {len(rays)}"
            yield Line(measure, figure, beside, ratio, target, ratio <= 0.2)


@functools.cache
def rays_clone_delays(bench: Bench, steps: int) -> dict[int, list[float]]:
    """By how often it saves, which changes them tenfold. Asynchronous: its synchronous PBT pauses every trial."""
    runs = {every: run_ray(bench, "population", checkpoint_every=every, steps=steps) for every in [1, INTERVAL]}
    delays = {every: journal.clone_delays(run.entries, synchronous=False) for every, run in runs.items()}
    if not all(delays.values()):
        raise BenchError("Ray Tune's PBT made no clone")
    return delays
