"""The rows on what the operator and the agent cost."""

import time
from collections.abc import Iterator

from bench import MIB, Bench, Line
from cluster import Process, fresh_operator, size_of, wait_until, writes_during
from experiment import Experiment, grid_of

# Longer than statuses are coalesced for.
SETTLE_SECONDS = 5


def memory(measure: str, used: int, limit_mib: int, beside: str = "") -> Line:
    return Line(measure, f"{used / MIB:.1f} MiB", beside, target=f"under {limit_mib} MiB", met=used < limit_mib * MIB)


def idle_writes(bench: Bench, state: str) -> Line:
    seconds = bench.scaled(30, least=3)
    time.sleep(SETTLE_SECONDS)
    writes = writes_during(seconds)
    return Line(f"API writes in {seconds} s, {state}", str(writes), target="none", met=writes == 0)


def scale(bench: Bench) -> Iterator[Line]:
    """10,000 no-op trials against 1,000: the operator's CPU and memory, the largest object, writes when idle"""
    few = bench.trials(1000)
    many = 10 * few
    cpu, peak, rate = {}, {}, {}
    for count in [few, many]:
        operator = fresh_operator()
        before = operator.cpu_seconds()
        with Experiment(bench, "scale", "nothing", {"parameters": grid_of(count)}) as experiment:
            rate[count] = count / experiment.finish(count)
            cpu[count] = 1000 * (operator.cpu_seconds() - before) / count
            peak[count] = operator.peak_bytes()
            if count == many:
                largest = max(experiment.largest_bytes, *map(size_of, experiment.trials()))
                wait_until("the pods to go", lambda: not experiment.pods())
                yield from compare(few, many, cpu, peak, rate)
                yield Line(
                    f"Largest Experiment or Trial at {many:,} trials",
                    f"{largest / 1024:.1f} KiB",
                    target="64 KiB or less",
                    met=largest <= 64 << 10,
                )
                yield idle_writes(bench, f"with {many:,} ended trials")


def compare(few: int, many: int, cpu: dict[int, float], peak: dict[int, int], rate: dict[int, float]) -> Iterator[Line]:
    """Each figure is by the number of trials."""
    at, beside, ratio = f"at {many:,} trials", f"At {few:,}:", cpu[many] / cpu[few]
    yield Line(f"Speed {at}", f"{rate[many]:.1f} trials/s", f"{beside} {rate[few]:.1f}", rate[many] / rate[few])
    figures = f"{cpu[many]:.2f} ms", f"{beside} {cpu[few]:.2f} ms"
    yield Line(f"Operator CPU for each trial, {at}", *figures, ratio, "1.5x or less", ratio <= 1.5)
    yield memory(f"Operator's peak memory {at}", peak[many], 200, f"{beside} {peak[few] / MIB:.1f} MiB")


def rest(bench: Bench) -> Iterator[Line]:
    """the memory of the operator and of an agent at rest, and writes while trials are silent"""
    operator = fresh_operator()
    time.sleep(SETTLE_SECONDS)
    yield memory("Operator at rest", operator.resident_bytes(), 30)
    with Experiment(bench, "rest", "silence", {"search": {"samples": 4}}) as experiment:
        experiment.wait_for(lambda status: status.get("trials", {}).get("running") == 4)
        wait_until("the trials to fall silent", lambda: len(experiment.entries()) == 4)
        yield idle_writes(bench, "with 4 running trials that don't report")
        yield memory("Largest of their agents", max(Process(pod).resident_bytes() for pod in experiment.pods()), 20)
