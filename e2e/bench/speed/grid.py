"""A large grid of small trials, packed into few pods, that loses its whole allocation midway."""

import csv
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench import Bench, BenchError, Line
from cluster import wait_until
from experiment import Experiment, grid_of

ITERATIONS = 10


def grid(bench: Bench) -> Iterator[Line]:
    """a 1,000-point grid, 256 at once in 16 pods, suspended midway and resumed"""
    points = bench.trials(1000)
    per_pod = min(16, bench.scaled(128, least=2))
    pods = max(2, bench.scaled(256, least=1) // per_pod)
    spec = {
        "objective": {"metric": "test_err", "mode": "Minimize"},
        # Half of the trials are stopped early, each at its own step.
        "parameters": [*grid_of(points), {"name": "overfits_at", "expression": "x0 + 5"}],
        "parallelism": pods * per_pod,
        "stop": {"iterations": ITERATIONS, "when": ["test_err > 1.5 * train_err"]},
        "checkpoints": {"every": 0},
        "workers": {"trialsPerGroup": per_pod},
    }
    with Experiment(bench, "grid", "fitting", spec) as experiment:
        experiment.wait_for(lambda status: 2 * ended(status) >= points)
        pods_seen, asked = len(experiment.pods()), time.monotonic()
        experiment.suspend(True)
        experiment.wait_for(lambda status: status.get("phase") in ("Suspended", "Succeeded"))
        wait_until("the pods to go", lambda: not experiment.pods())
        suspending = time.monotonic() - asked
        experiment.suspend(False)
        seconds = experiment.finish(points)

        entries, trained = experiment.entries(), defaultdict(list)
        for entry in entries:
            if entry.event == "report":
                trained[entry.trial].append(entry.step)
        faults = [audit(file.parent, trained[file.parent.name]) for file in experiment.folder.glob("*/result.json")]

    resumed = sum(entry.event == "began" and entry.step > 0 for entry in entries)
    lost, repeated = map(sum, zip(*faults, strict=True))
    shape = f"{points:,}-point grid, {pods * per_pod} at once in {pods_seen} pods, suspended and resumed"
    yield Line(shape, f"{seconds:.0f} s, of which {suspending:.0f} s to suspend", target="finishes", met=True)
    figure = f"{lost} lost, {repeated} repeated"
    yield Line(f"Its iterations; {resumed} trials resumed midway", figure, target="none", met=lost == repeated == 0)
    if lost or repeated:
        raise BenchError(f"iterations: {figure}")
    if not resumed:
        raise BenchError("the suspension caught no trial midway, so it shows nothing")


def ended(status: dict) -> int:
    return sum(status.get("trials", {}).get(phase, 0) for phase in ["succeeded", "stopped"])


def audit(folder: Path, trained: list[int]) -> tuple[int, int]:
    """How many of a trial's iterations are missing from, and repeated in, its files or the work that it really did."""
    rows = [json.loads(line) for line in (folder / "result.json").read_text().splitlines()]
    table = list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))
    last = min(ITERATIONS, json.loads((folder / "params.json").read_text())["overfits_at"])
    expected = Counter(range(1, int(last) + 1))
    columns = [[int(row[name]) for row in file] for file in [rows, table] for name in ["training_iteration", "step"]]
    records = [Counter(steps) for steps in [*columns, trained]]
    return max((expected - record).total() for record in records), max(
        (record - expected).total() for record in records
    )
