"""Runs searches and populations, on a volume and on S3, under faults that leave no time to save, and audits each store."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from random import Random, randrange

import rollbacks
from audit import Audit
from bench import CACHE, Bench, BenchError, scratch_folder
from cluster import Object, items, wait_until
from experiment import CORE_API, Experiment
from faults import LONGEST_FREEZE_SECONDS, Faults, Missed
from proxy import Proxy
from stores import Bucket, Store, Volume

PAUSE_SECONDS = (1, 4)
# Enough to widen the time in which a commit is half done.
STORE_DELAY_SECONDS = 0.02

COMMON: Object = {
    "parameters": [{"name": "rate", "float": {"min": 0.1, "max": 1}}],
    "checkpoints": {"every": 4, "keepBest": 2, "keepLatest": 1},
    "failures": {"retries": 1000},
}
SEARCHES: dict[str, tuple[int, Object]] = {
    "pbt": (
        4,
        {
            "scheduler": {"pbt": {"interval": 10, "synchronous": True}},
            "stop": {"iterations": 80},
            "workers": {"replicas": 1, "trialsPerGroup": 2, "reuse": "Process"},
        },
    ),
    "plain": (
        6,
        {"parallelism": 2, "stop": {"iterations": 32}, "workers": {"replicas": 2, "trialsPerGroup": 2, "reuse": "Pod"}},
    ),
}


class Soak:
    def __init__(self, bench: Bench, proxy: Proxy, seed: int) -> None:
        self.bench, self.proxy = bench, proxy
        # Apart, because how many faults a wave takes is a matter of timing.
        self.dice, self.search_dice = Random(seed), Random(f"searches {seed}")
        self.faults = Faults(proxy)
        self.deck: list[str] = []
        self.struck: Counter[str] = Counter()
        self.audited: Counter[str] = Counter()
        self.problems: list[str] = []

    def wave(self, deadline: float) -> None:
        """One Experiment of each kind on each store. Faults stop at the deadline, and then all must finish."""
        with ExitStack() as stack:
            experiments = []
            stores: list[Store] = [Volume(), Bucket(self.proxy.url)]
            for store in stores:
                for kind, (samples, spec) in SEARCHES.items():
                    spec = {
                        **COMMON,
                        **spec,
                        "search": {"samples": samples, "seed": self.search_dice.randrange(1 << 31)},
                    }
                    experiment = Experiment(
                        self.bench, f"soak-{kind}-{type(store).__name__.lower()}", "chain", spec, store
                    )
                    experiment.pod["terminationGracePeriodSeconds"] = 2 * LONGEST_FREEZE_SECONDS
                    experiments.append(stack.enter_context(experiment))
            self.strike_until(deadline, experiments)
            for experiment in experiments:
                try:
                    problems = self.audit(experiment)
                except BenchError as error:
                    problems = [f"{error}: {experiment.status().get('message')}"]
                if problems:
                    self.problems += [*problems, f"{experiment.name}'s evidence is in {keep_evidence(experiment)}"]

    def strike_until(self, deadline: float, experiments: list[Experiment]) -> None:
        strikes: list[tuple[str, Future[None]]] = []
        self.faults.over.clear()
        with ThreadPoolExecutor(max_workers=32) as threads:
            try:
                while time.monotonic() < deadline and not all(map(has_ended, experiments)):
                    time.sleep(self.dice.uniform(*PAUSE_SECONDS))
                    # Dealt like cards, so that even a short soak has every kind.
                    self.deck = self.deck or self.dice.sample(list(self.faults.kinds), len(self.faults.kinds))
                    kind, dice = self.deck.pop(), Random(self.dice.random())
                    # One that is training has something to lose.
                    target = dice.choice(list(filter(is_training, experiments)) or experiments)
                    strikes.append((kind, threads.submit(self.faults.kinds[kind], target, dice)))
            except BaseException:
                self.faults.over.set()
                raise
        for kind, strike in strikes:
            try:
                strike.result()
                self.struck[kind] += 1
            except (Missed, BenchError, OSError):
                # Its pod or process went first.
                self.struck["missed"] += 1

    def audit(self, experiment: Experiment) -> list[str]:
        wait_until(f"{experiment.name} to end", lambda: has_ended(experiment))
        # A woken agent may write for as long as it lives.
        wait_until(f"{experiment.name}'s pods to go", lambda: not experiment.pods())
        status, trials, entries = experiment.status(), experiment.trials(), experiment.entries()
        if status["phase"] != "Succeeded":
            raise BenchError(f"{experiment.name} failed")
        folder = experiment.fetch()
        problems = list(Audit(folder, experiment.spec, status, trials, entries).problems())
        found = rollbacks.find(entries)
        uncounted, untold = rollbacks.tell(found, events_of(trials))
        self.audited["Experiments"] += 1
        self.audited["Trials"] += len(trials)
        self.audited["Clones"] += len(list(folder.glob("*/clones/*.json")))
        self.audited[f"Rollbacks on {experiment.store.title}"] += len(found)
        self.audited["Rollbacks told only as the loss of a pod"] += len(uncounted) - len(untold)
        return problems + [f"{rollback}, and no Event says so" for rollback in untold]


def has_ended(experiment: Experiment) -> bool:
    return experiment.status().get("phase") in ("Succeeded", "Failed")


def is_training(experiment: Experiment) -> bool:
    return any(entry.event == "answered" and entry.at > time.monotonic() - 0.5 for entry in experiment.entries())


def events_of(trials: list[Object]) -> list[Object]:
    uids = {trial["metadata"]["uid"] for trial in trials}
    events = items(f"{CORE_API}/events?fieldSelector=involvedObject.kind=Trial")
    return [event for event in events if event["involvedObject"].get("uid") in uids]


def keep_evidence(experiment: Experiment) -> Path:
    folder, trials = Path(tempfile.mkdtemp(prefix=f"{experiment.name}.", dir=CACHE)), experiment.trials()
    folder.chmod(0o755)
    objects = {"status": experiment.status(), "trials": trials, "events": events_of(trials), "pods": experiment.pods()}
    (folder / "objects.json").write_text(json.dumps(objects, indent=1))
    (folder / "journal").write_text("".join(f"{' '.join(map(str, entry))}\n" for entry in experiment.entries()))
    if (store := experiment.fetch()).exists():
        shutil.copytree(store, folder / "store")
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench soak", description=__doc__, allow_abbrev=False)
    parser.add_argument("minutes", nargs="?", type=float, default=5, metavar="MINUTES", help="of faults; 5 by default")
    parser.add_argument(
        "--seed", type=int, default=randrange(1 << 31), metavar="N", help="of the faults and the searches"
    )
    args = parser.parse_args()
    if not 0 < args.minutes <= 1440:
        parser.error("MINUTES must be above 0, and at most 1440")
    print(f"==> Seed {args.seed}", file=sys.stderr)
    with scratch_folder() as scratch, Proxy(STORE_DELAY_SECONDS) as proxy:
        soak, deadline = Soak(Bench(1, False, scratch), proxy, args.seed), time.monotonic() + 60 * args.minutes
        while time.monotonic() < deadline and not soak.problems:
            soak.wave(deadline)
            print(f"    {soak.audited['Experiments']} Experiments audited", file=sys.stderr)
    if not any(soak.audited[f"Rollbacks on {store.title}"] for store in (Volume, Bucket)):
        soak.problems.append("no trial rolled back, so the soak shows nothing")
    print(f"Seed {args.seed}, {args.minutes:g} minutes\n\n| What | Count |\n|---|---|")
    for kind in [*soak.faults.kinds, "missed"]:
        print(f"| Fault: {kind} | {soak.struck[kind]} |")
    for what, count in soak.audited.items():
        print(f"| {what} | {count} |")
    for problem in soak.problems:
        print(f"error: {problem}", file=sys.stderr)
    return int(bool(soak.problems))


if __name__ == "__main__":
    sys.exit(main())
