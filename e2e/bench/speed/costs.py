"""Measures what long runs and slow stores cost, on the local cluster, and prints a table."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import journal
import table
from bench import Bench, BenchError, Line, scratch_folder
from cluster import Process, wait_until
from experiment import Experiment, grid_of
from footprint import memory
from proxy import Proxy
from stores import Bucket, Store, Volume

SHORT_RUN, LONG_RUN = 200, 20_000
STORE_DELAY_SECONDS = 0.04
POPULATION, INTERVAL = 4, 5


def check_rows(experiment: Experiment, expected: int) -> None:
    """A figure for a run that lost its rows would flatter it."""
    (file,) = experiment.fetch("result.json").glob("*/result.json")
    with file.open("rb") as lines:
        rows = sum(1 for _ in lines)
    if rows != expected:
        raise BenchError(f"{experiment.name}'s result.json has {rows:,} rows for {expected:,} reports")


def breakdown(amounts: Counter[str], per: int, least: float, form: str) -> str:
    return ", ".join(f"{kind} {amount / per:{form}}" for kind, amount in amounts.most_common() if amount / per >= least)


def written(bench: Bench, iterations: int | None = None) -> Iterator[Line]:
    """bytes sent to S3 for each iteration, over 20,000 against over 200, with 50 metrics and a checkpoint each time"""
    many = iterations or bench.scaled(LONG_RUN, least=2 * SHORT_RUN)
    sent = {}
    for count in [SHORT_RUN, many]:
        spec = {"stop": {"iterations": count}, "checkpoints": {"every": 1}}
        with Proxy() as proxy, Experiment(bench, "written", "wide", spec, Bucket(proxy.url)) as experiment:
            experiment.finish(1)
            check_rows(experiment, count)
            if (commits := proxy.requests["PUT manifest.json"]) < count:
                raise BenchError(f"{count:,} iterations made only {commits:,} checkpoints")
            sent[count] = proxy.body_bytes.copy()
    short, long = (sent[count].total() / count for count in [SHORT_RUN, many])
    figures = f"{long / 1024:,.1f} KiB", f"Over {SHORT_RUN}: {short / 1024:,.1f} KiB"
    yield Line(f"Written for an iteration, over {many:,}", *figures, long / short, "3x or less", long <= 3 * short)
    yield Line(
        "Of those bytes", breakdown(sent[many], many, 50, ",.0f"), breakdown(sent[SHORT_RUN], SHORT_RUN, 50, ",.0f")
    )


def agent_memory(bench: Bench) -> Iterator[Line]:
    """the agent's peak at 200,000 reports of 50 metrics, running and resuming, on a volume and on S3"""
    reports = bench.scaled(200_000, least=100)
    stores: list[Store] = [Volume(), Bucket()]
    # Side by side, because the limit on a rank's reports makes each take over three minutes.
    with ThreadPoolExecutor() as threads:
        for store, (running, resuming) in zip(stores, threads.map(partial(peaks, bench, reports), stores), strict=True):
            yield memory(f"Agent's peak over {reports:,} reports of 50 metrics, on {store.title}", running, 32)
            yield memory(f"Agent's peak resuming and ending that trial, on {store.title}", resuming, 32)


def peaks(bench: Bench, reports: int, store: Store) -> tuple[int, int]:
    spec = {"stop": {"iterations": reports}, "checkpoints": {"every": 1000}}
    with Experiment(bench, f"memory-{type(store).__name__.lower()}", "watched", spec, store) as experiment:
        running = peak_of_run(experiment, start=0)
        experiment.patch({"stop": {"iterations": reports + 10}})
        resuming = peak_of_run(experiment, start=reports)
        check_rows(experiment, reports + 10)
    return running, resuming


def peak_of_run(experiment: Experiment, start: int) -> int:
    """Follows one agent to its exit, so that writing the result files at the trial's end counts too."""
    wait_until(f"a run after iteration {start}", lambda: journal.has(experiment.journal_file, "began", start))
    wait_until("the pod's status", lambda: bool(experiment.running_pods()))
    (agent,) = map(Process, experiment.running_pods())
    peak = agent.peak_bytes()
    journal.note(str(experiment.journal_file), "bench", "watching", start)
    with ThreadPoolExecutor() as threads:
        finished = threads.submit(experiment.finish, 1)
        with suppress(BenchError, OSError):
            while not (finished.done() and finished.exception()):
                peak = agent.peak_bytes()
                time.sleep(0.01)
        finished.result()
    if experiment.trials()[0]["status"]["attempts"] != 1:
        raise BenchError(f"{experiment.name}'s trial had to start again, so the peak is not that of one agent")
    wait_until("the pods to go", lambda: not experiment.pods())
    return peak


def requests(bench: Bench) -> Iterator[Line]:
    """S3 requests for one more trial of one iteration with a checkpoint, by kind, for a silent and a printing program"""
    few, more = 10, bench.trials(100)
    for workload, program in [("brief", "A silent"), ("talkative", "A printing")]:
        counts = []
        for count in [few, few + more]:
            spec = {"parameters": grid_of(count), "stop": {"iterations": 1}}
            with (
                Proxy(STORE_DELAY_SECONDS) as proxy,
                Experiment(bench, "requests", workload, spec, Bucket(proxy.url)) as experiment,
            ):
                experiment.finish(count)
                wait_until("the pods to go", lambda: not experiment.pods())
                counts.append(proxy.requests.copy())
        added = counts[1] - counts[0]
        if added["PUT manifest.json"] < more:
            raise BenchError(f"{more} more trials made only {added['PUT manifest.json']} more checkpoints")
        each = round((counts[1].total() - counts[0].total()) / more, 1)
        measure = f"{program} one-iteration trial with a checkpoint, over {more} more"
        yield Line(measure, f"{each} requests", breakdown(added, more, 0.05, ".2g"), None, "10 or less", each <= 10)


def busy(bench: Bench) -> Iterator[Line]:
    """the share of time that workers train under synchronous PBT: 1 s iterations, interval 5, a store 40 ms away"""
    rounds = bench.scaled(6, least=1)
    for reuse in ["Process", "Pod"]:
        spec = {
            "parameters": [{"name": "rate", "float": {"min": 0, "max": 1}}],
            "search": {"samples": POPULATION, "seed": 1},
            "scheduler": {"pbt": {"interval": INTERVAL, "synchronous": True}},
            # The last one only marks the end of the last round.
            "stop": {"iterations": rounds * INTERVAL + 1},
            "workers": {"reuse": reuse},
        }
        with (
            Proxy(STORE_DELAY_SECONDS) as proxy,
            Experiment(bench, "busy", "steady", spec, Bucket(proxy.url)) as experiment,
        ):
            experiment.finish(POPULATION)
            entries = experiment.entries()
        clones = sum(entry.event == "cloned" for entry in entries)
        if clones < rounds:
            raise BenchError(f"{rounds} rounds made only {clones} clones")
        share = journal.training_share(entries, rounds * INTERVAL)
        measure = f"Share of time that workers train, with `reuse: {reuse}`"
        yield Line(measure, f"{share:.3f}", f"Rounds: {rounds}, clones: {clones}", None, "0.93 or more", share >= 0.93)


ROWS: table.Rows = {"written": written, "memory": agent_memory, "requests": requests, "busy": busy}


def main() -> int:
    parser = table.parser_for("store", __doc__, ROWS)
    parser.add_argument(
        "--iterations", type=int, metavar="N", help=f"the long run of `written`; {LONG_RUN:,} by default"
    )
    args = table.arguments(parser, ROWS)
    if args.iterations is not None and not SHORT_RUN < args.iterations <= 1_000_000:
        parser.error(f"--iterations must be above {SHORT_RUN}, and at most 1,000,000")
    rows: table.Rows = {**ROWS, "written": partial(written, iterations=args.iterations)}
    with scratch_folder() as scratch:
        return table.measure(Bench(args.size, False, scratch), rows, args.rows)


if __name__ == "__main__":
    sys.exit(main())
